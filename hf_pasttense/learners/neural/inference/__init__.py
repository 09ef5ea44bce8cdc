"""Using a trained network: decoding, exact scoring, the pipeline and its remote code."""

# Importing transformers triggers the registration, which must not find one of these modules partly initialized.
import transformers  # noqa: F401
