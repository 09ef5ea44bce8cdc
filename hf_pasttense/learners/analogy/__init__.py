"""The Generalized Context Model (Nosofsky 1990; for inflection, Nakisa, Plunkett & Hahn 2001)."""

LEARNERS = {"gcm": "learner:GcmLearner"}
