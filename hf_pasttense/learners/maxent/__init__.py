"""A maximum-entropy (log-linear) grammar over the forms that a lexicon's changes give a stem."""

LEARNERS = {"maxent": "learner:MaxentLearner"}
