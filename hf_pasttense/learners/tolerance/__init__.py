"""A learner on Yang's (2016) Tolerance Principle, after Belth, Payne, Beser, Kodner & Yang (2021)."""

LEARNERS = {"tolerance": "learner:ToleranceLearner"}
