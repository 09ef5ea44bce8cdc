"""Which learner is most like people, and which experiment would tell them apart."""
