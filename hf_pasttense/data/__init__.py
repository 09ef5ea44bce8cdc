"""Lexicons, which learners are trained on, and experiments, which they are compared with."""
