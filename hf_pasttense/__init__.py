"""Do neural networks inflect words the way people do? Ma & Gao (2022) on Hugging Face libraries."""

from importlib import import_module
from typing import Any

from wrapt import when_imported

Record = dict[str, Any]  # the result type of the public functions: a dictionary that can be serialized as JSON

# For our own processes: importing torch and transformers creates a million objects, which each collection traverses.
GC_THRESHOLD = 100_000
_MAX_HUB_TIMEOUT_SECONDS = 86_400
# Each module is imported on first access, because importing torch takes seconds.
_MODULE_BY_NAME = {
    "InputError": "errors",
    "load_verbs": "data.lexicons.export",
    "load_nonce_verbs": "data.experiments.reader",
    "expand_by_frequency": "data.lexicons.training_data",
    "resample": "data.lexicons.training_data",
    "augment": "data.lexicons.augmentation",
    "check_data": "data.experiments.check",
    "list_experiments": "data.experiments.check",
    "transcribe": "data.transcription",
    "export_data": "data.lexicons.export",
    "PastTenseConfig": "learners.neural.models.configuration",
    "PastTenseCopyConfig": "learners.neural.models.configuration",
    "PastTenseModel": "learners.neural.models.transformer",
    "PastTenseCopyModel": "learners.neural.models.transformer",
    "PastTenseLstmConfig": "learners.neural.models.configuration",
    "PastTenseLstmModel": "learners.neural.models.lstm",
    "PastTenseTokenizer": "learners.neural.models.tokenizer",
    "Learner": "learners.base",
    "check_learner": "learners.conformance",
    "Evidence": "learners.hypotheses",
    "Pair": "morphology.pairs",
    "Stem": "morphology.pairs",
    "Inflector": "runs.inflector",
    "inflect": "runs.inflector",
    "score": "runs.inflector",
    "explain": "runs.inflector",
    "grammar": "runs.grammar",
    "compare": "comparison.compare",
    "stimuli": "comparison.stimuli",
    "power": "comparison.power",
    "list_forms": "comparison.forms",
    "demo": "demo_app.app",
    "evaluate": "evaluation.run",
    "push": "publishing.push",
    "push_data": "publishing.push",
    "list_recipes": "runs.recipes",
    "train": "training.train",
    "run_study": "studies.run",
    "estimate_study": "studies.run",
    "report": "reporting.study_report",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


@when_imported("huggingface_hub.constants")
def _limit_hub_timeout(constants: Any) -> None:
    """Cap `HF_HUB_ETAG_TIMEOUT` at one day, because the HTTP client raises `OverflowError` for a huge value."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)


@when_imported("transformers")
def _register_with_transformers(_transformers: object) -> None:
    """Register the networks and their pipeline, whichever of the two packages is imported first."""
    import_module(f"{__name__}.learners.neural.inference.storage").register_models()
