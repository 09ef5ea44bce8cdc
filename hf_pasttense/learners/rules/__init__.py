"""The Minimal Generalization Learner of Albright & Hayes (2003)."""

LEARNERS = {"rules": "learner:RuleLearner"}
