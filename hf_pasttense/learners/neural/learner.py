"""The networks as learners. torch is imported only once one of them is configured, trained or loaded."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from hf_pasttense.learners.base import (
    ConfigurationContext,
    IterativeLearner,
    Learner,
    StackSpec,
    TrainingContext,
    TrainingJob,
    TrainingResult,
)
from hf_pasttense.learners.hypotheses import Evidence, Hypothesis
from hf_pasttense.learners.neural.settings import MODEL_SETTINGS, LstmSettings, NetworkSettings, TransformerSettings
from hf_pasttense.morphology.pairs import Pair, Stem

if TYPE_CHECKING:
    from hf_pasttense.data.lexicons.training_data import TrainingData
    from hf_pasttense.learners.neural.inference.explanation import NetworkExplainer
    from hf_pasttense.learners.neural.inference.network import Network
    from hf_pasttense.learners.neural.training.fitting import NetworkJob


class NeuralLearner(IterativeLearner):
    """Delegates inference to a `Network`, which also runs without this package, inside the pipeline."""

    Settings: ClassVar[type[NetworkSettings]]
    stores_words = False
    gives_probabilities = True
    uses_dev_words = True
    uses_beam_search = True
    library = "transformers"
    files = ("config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")

    settings: NetworkSettings
    network: "Network"

    @classmethod
    def list_setting_names(cls) -> Collection[str]:
        from hf_pasttense.learners.neural.training.arguments import TRAINER_ARGUMENTS

        return (cls.Settings.get_fields_by_key().keys() - {"trainer"}) | TRAINER_ARGUMENTS.keys()

    @classmethod
    def resolve_settings(cls, values: Mapping[str, object], context: ConfigurationContext) -> NetworkSettings:
        from hf_pasttense.learners.neural.training.arguments import resolve_network_settings

        return resolve_network_settings(cls.Settings, values, context)

    @classmethod
    def add_to_upload(cls, upload_dir: Path) -> None:
        from hf_pasttense.learners.neural.inference.storage import add_remote_code

        add_remote_code(upload_dir)

    def check_training_data(self, data: "TrainingData") -> None:
        from hf_pasttense.learners.neural.training.examples import EpochSampler

        EpochSampler(data, self.settings).sample_rows(0)

    def train(self, data: "TrainingData", context: TrainingContext) -> TrainingResult:
        from hf_pasttense.learners.neural.training.fitting import train_network

        network, result = train_network(self._create_job(data, context))
        self._set_network(network)
        return result

    def estimate_training(self, data: "TrainingData") -> tuple[int, float]:
        from hf_pasttense.learners.neural.training.fitting import estimate_training

        return estimate_training(self.settings, self.seed, data)

    def save(self, directory: Path) -> None:
        from hf_pasttense.learners.neural.inference.storage import save_network

        save_network(self.network, directory)

    def load(self, directory: Path) -> None:
        from hf_pasttense.learners.neural.inference.storage import load_network

        self._set_network(load_network(directory, self.device))

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        return self.network.compute_scores(pairs)

    def explain(self, stem: Stem, forms: Sequence[str]) -> list[Evidence]:
        return self._explainer.explain(stem, forms[0])

    def predict_hypotheses(self, stems: Sequence[Stem], count: int) -> list[list[Hypothesis]]:
        return self.network.predict_hypotheses(stems, count)

    def predict_answers(
        self, stems: Sequence[Stem], beam_size: int, forced_labels: Sequence[Mapping[str, str]] = ()
    ) -> list[Hypothesis]:
        return self.network.predict_answers(stems, beam_size, forced_labels)

    def list_best_forms(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        return self.network.list_best_forms(stems, count)

    def sample_top_forms(self, stems: Sequence[Stem], count: int) -> list[list[str]]:
        return self.network.sample_top_forms(stems, count)

    def get_label_values(self) -> Mapping[str, Collection[str]]:
        return self.network.get_label_values()

    def _create_job(self, data: "TrainingData", context: TrainingContext) -> "NetworkJob":
        from hf_pasttense.learners.neural.training.fitting import NetworkJob

        return NetworkJob(self.settings, self.seed, data, context, self._set_network)

    def _set_network(self, network: "Network") -> Learner:
        self.network, self.symbols = network, network.symbols
        vars(self).pop("_explainer", None)
        return self

    @cached_property
    def _explainer(self) -> "NetworkExplainer":
        from hf_pasttense.learners.neural.inference.explanation import NetworkExplainer

        return NetworkExplainer(self.network, self.training_pairs)


class Transformer(NeuralLearner):
    """The paper's encoder-decoder, with or without copying."""

    Settings = TransformerSettings
    description = "A small transformer, after Ma & Gao (2022, arXiv:2210.09167)"
    is_papers_model = True
    references = ("ma2022",)

    @classmethod
    def get_stack_spec(cls, settings: NetworkSettings) -> StackSpec | None:
        from hf_pasttense.learners.neural.training.arguments import get_stack_capacity

        capacity = get_stack_capacity(settings)
        architecture = settings.model_type, settings.model_dump(include=MODEL_SETTINGS)
        key = json.dumps([architecture, settings.trainer], sort_keys=True, default=str)
        return StackSpec(key, capacity) if capacity > 1 else None

    @classmethod
    def train_stack(cls, jobs: Sequence[TrainingJob]) -> None:
        from hf_pasttense.learners.neural.training.fitting import train_stacks

        train_stacks(learner._create_job(data, context) for learner, data, context in jobs if isinstance(learner, cls))


class Lstm(NeuralLearner):
    """An attentional BiLSTM. It cannot be stacked, because `torch.vmap` does not support `nn.LSTM`."""

    Settings = LstmSettings
    description = "An attentional BiLSTM, after Kirov & Cotterell (2018)"
    references = ("kirov2018",)
