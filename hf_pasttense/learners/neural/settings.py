"""The recipe keys of a network. The defaults are the paper's."""

import json
import math
import os
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, model_validator

from hf_pasttense.data.lexicons.axes import LABEL_SCHEMES
from hf_pasttense.learners.settings import Count, LearnerSettings, Rate, Share

MODEL_SETTINGS = {"hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "dropout"}
UNRECORDED_ARGUMENTS = ("hub_token", "disable_tqdm")
MAX_LAYER_COUNT = 200


def get_process_count() -> int:
    """Return the number of processes that a launcher started."""
    return int(os.environ.get("WORLD_SIZE", 1))


class NetworkSettings(LearnerSettings):
    """Labels and resampling, augmentation, the model's size, and the Trainer's arguments."""

    labels: str = "base"
    resampling: str | None = None
    irregular_share: Rate = 0

    prefixes: Share = 0
    compounds: Share = 0
    onset_swaps: Share = 0
    clippings: Share = 0
    mutations: Share = 0
    block_test_words: bool = False
    block_experiment: str | None = None

    hidden_size: Count = 128
    intermediate_size: Count = 512
    num_hidden_layers: Annotated[int, Field(gt=0, le=MAX_LAYER_COUNT)] = 2
    num_attention_heads: Count = 4
    dropout: Rate = 0.1

    trainer: dict[str, Any] = {}  # for Seq2SeqTrainingArguments  # noqa: RUF012

    @property
    def label_kinds(self) -> tuple[str, ...]:
        return LABEL_SCHEMES[self.labels]

    @property
    def model_type(self) -> str:
        raise NotImplementedError

    @property
    def weight_count(self) -> int:
        """An approximation that needs no model."""
        raise NotImplementedError

    def to_recipe(self) -> dict[str, JsonValue]:
        # Defaults other than the sizes are omitted, so that a new setting does not change the hashes of stored runs.
        values = self.model_dump(include=(self.model_fields_set | MODEL_SETTINGS) - {"trainer"}, by_alias=True)
        trainer = {name: value for name, value in self.trainer.items() if name not in UNRECORDED_ARGUMENTS}
        # Through JSON, so that an enum or a path that came from Python can be stored.
        return json.loads(json.dumps(values | trainer, default=str))


class TransformerSettings(NetworkSettings):
    """The settings of the transformer, which may copy."""

    copies: bool = Field(False, alias="copy")

    @property
    def model_type(self) -> str:
        return "past-tense-copy" if self.copies else "past-tense"

    @property
    def weight_count(self) -> int:
        return self.num_hidden_layers * self.hidden_size * (12 * self.hidden_size + 4 * self.intermediate_size)

    @model_validator(mode="after")
    def _check_head_size(self) -> Self:
        if self.hidden_size % math.lcm(4, self.num_attention_heads):
            raise ValueError("hidden_size must be a multiple of 4 and of num_attention_heads.")
        return self


class LstmSettings(NetworkSettings):
    """The settings of the BiLSTM, whose `intermediate_size` is the size of the embeddings."""

    @property
    def model_type(self) -> str:
        return "past-tense-lstm"

    @property
    def weight_count(self) -> int:
        return (
            32 * self.num_hidden_layers * self.hidden_size**2 + (12 * self.hidden_size + 128) * self.intermediate_size
        )
