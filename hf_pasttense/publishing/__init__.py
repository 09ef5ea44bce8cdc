"""Uploads of runs and lexicons to the Hugging Face Hub."""
