"""A trained learner in a directory: its recipe, its specification, its files and its record."""
