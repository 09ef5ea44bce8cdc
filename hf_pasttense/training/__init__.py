"""From a recipe and a lexicon to a finished run."""
