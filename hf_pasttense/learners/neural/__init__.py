"""Neural networks: the paper's transformer, with or without copying, and a BiLSTM."""

LEARNERS = {"transformer": "learner:Transformer", "lstm": "learner:Lstm"}
