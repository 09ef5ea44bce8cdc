"""`pipeline("past-tense", model=...)`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from transformers import Pipeline

from hf_pasttense.data.lexicons.reading import Dictionary
from hf_pasttense.data.lexicons.snapshot import LEXICON_FILE, LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.learners.frontend import DEFAULT_TOP, Frontend
from hf_pasttense.learners.neural.inference.network import Network

TASK = "past-tense"


class PastTensePipeline(Pipeline):
    """Inflects a verb, or scores a `{"lemma": ..., "form": ...}`. Takes one input or a list of one kind."""

    dictionary: Dictionary | None = None
    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not (lexicon := self.tokenizer.init_kwargs.get("lexicon_file")):
            raise InputError(f"The pipeline needs the {LEXICON_FILE} of the model's run, beside its tokenizer.")
        self.inflector = Frontend(Network(self.model, self.tokenizer), LexiconSnapshot.load(Path(lexicon)))
        self.inflector.dictionary = self.dictionary

    def __call__(self, inputs: str | dict[str, str] | Iterable[Any], **kwargs: Any) -> Any:
        # A list is passed as one input, so that it can be batched by word length.
        if isinstance(inputs, str | dict):
            return super().__call__({"items": [inputs]}, **kwargs)[0]
        return super().__call__({"items": list(inputs)}, **kwargs)

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        return {}, {name: parameters[name] for name in ("top", "features") if name in parameters}, {}

    def preprocess(self, input_: dict[str, list], **_: Any) -> dict[str, list]:
        return input_

    def forward(self, model_inputs: dict[str, list], **forward_params: Any) -> list[dict]:
        # Skips the base class's search for tensors to move: there are none, and it would visit every result.
        return self._forward(model_inputs, **forward_params)

    def _forward(self, input_tensors: dict[str, list], top: int = DEFAULT_TOP, features: str = "") -> list[dict]:
        items = input_tensors["items"]
        if items and isinstance(items[0], dict) and "form" in items[0]:
            return self.inflector.score(items, features)
        return self.inflector.inflect(items, top, features)

    def postprocess(self, model_outputs: list[dict], **_: Any) -> list[dict]:
        return model_outputs
