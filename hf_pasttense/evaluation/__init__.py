"""Accuracy on real verbs, and fit to people on nonce verbs."""
