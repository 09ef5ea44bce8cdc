"""The networks and their tokenizer."""

# Importing transformers triggers the registration, which must not find one of these modules partly initialized.
import transformers  # noqa: F401
