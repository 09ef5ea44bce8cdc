"""What only a GPU can run. `make gpu` runs these tests, and the other tests of training, on it."""

import pytest
import torch
from support import TINY

from hf_pasttense import Inflector, train
from hf_pasttense.learners.neural.training.flat_weights import StackedModel
from hf_pasttense.learners.runtime import use_float32_precision

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SETTINGS = TINY | {"max_steps": 30, "warmup_steps": 5, "learning_rate": 0.01}


def train_on_gpu(lexicon_file, output_dir):
    results = train("label2_typeirr_copy", lexicon_file, output_dir, **SETTINGS)
    losses = [entry["loss"] for entry in results["training"]["history"] if "loss" in entry]
    assert losses[-1] < 0.7 * losses[0]
    return results["training"]


def test_a_single_run_replays_its_step_with_dropout(small_lexicon, tmp_path, caplog):
    training = train_on_gpu(small_lexicon, tmp_path)
    assert (training["device"], training["cuda_graph"]) == ("cuda", True)
    assert "eagerly" not in caplog.text


@pytest.mark.parametrize("fault", ["host read", "different result"])
def test_training_continues_eagerly_if_the_graph_fails(fault, small_lexicon, tmp_path, monkeypatch, caplog):
    compute_gradients = StackedModel.compute_gradients

    def compute_faulty_gradients(self, batch, label_smoothing):
        losses = compute_gradients(self, batch, label_smoothing)
        if fault == "host read":
            losses.tolist()
        elif torch.cuda.is_current_stream_capturing():
            self.flat.grad.neg_()
        return losses

    monkeypatch.setattr(StackedModel, "compute_gradients", compute_faulty_gradients)
    assert not train_on_gpu(small_lexicon, tmp_path)["cuda_graph"]
    assert "training continues eagerly" in caplog.text


@pytest.mark.parametrize("run_fixture", ["labelled_run", "lstm_run"])
def test_scores_equal_those_of_the_cpu_although_tf32_is_on(run_fixture, request):
    run = request.getfixturevalue(run_fixture)
    pairs = [(f"/{lemma}/", f"/{lemma}{suffix}/") for lemma in ("splɪŋ", "blɪk", "frænt") for suffix in ("d", "ɪd")]
    with use_float32_precision("tf32"):
        on_gpu, on_cpu = (
            [row["log_probability"] for row in Inflector.load(run, device).score(pairs)] for device in ("cuda", "cpu")
        )
    assert on_gpu == pytest.approx(on_cpu, abs=1e-4)
