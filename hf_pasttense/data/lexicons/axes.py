"""The axes of the paper's conditions. This module has no imports, so that listing recipes is instant."""

CONDITIONS = {
    "typereg": "each verb once; the regular past where there are two",
    "typeirr": "each verb once; the irregular past where there are two",
    "tokenboth": "every past as often as it occurs",
    "tokenirr": "irregular pasts as often as they occur, regular ones once",
}

# For recipes other than the paper's, in which a rare variant must not represent its verb.
TYPEBOTH = "typeboth"
ALL_CONDITIONS = CONDITIONS | {TYPEBOTH: "each verb once; its pasts share that by frequency"}

# Each resampler's share of irregular verbs in an epoch.
RESAMPLERS = {"balance": 0.5, "regds": 0.726, "irregds": 0.313}

# The columns whose labels each scheme adds to the target sequence.
LABEL_SCHEMES = {
    "base": (),
    "labelreg": ("regularity",),
    "labelvc": ("verb_class",),
    "label2": ("regularity", "verb_class"),
}

BATCH_SIZES = {"typereg": 32, "typeirr": 32, TYPEBOTH: 32, "tokenirr": 64, "tokenboth": 128}


def get_paper_batch_size(condition: str, resampling: str | None) -> int:
    """Return the paper's batch size for `condition`, with or without a `resampling` method."""
    return 8 if resampling else BATCH_SIZES[condition]


def get_paper_epoch_count(resampling: str | None) -> int:
    """Return the paper's number of epochs, with or without a `resampling` method."""
    return 100 if resampling else 30
