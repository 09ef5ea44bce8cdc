"""An epoch's words, their batches, and the trainer."""

# Importing transformers triggers the registration, which must not find one of these modules partly initialized.
import transformers  # noqa: F401
