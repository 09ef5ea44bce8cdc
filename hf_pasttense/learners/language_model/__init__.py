"""A pretrained language model as a participant."""

LEARNERS = {"language_model": "learner:LanguageModel"}
