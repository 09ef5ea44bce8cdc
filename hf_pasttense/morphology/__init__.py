"""Segments, notations, features and morphological changes. No module here imports torch or pandas."""
