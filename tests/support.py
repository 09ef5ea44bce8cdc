"""What several test files share."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hf_pasttense import inflect, train
from hf_pasttense.learners.workers import run_in_this_process
from hf_pasttense.runs.recipes import load_recipe
from hf_pasttense.runs.spec import RunSpec

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
TINY = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}

QUICK = {"hidden_size": 64, "intermediate_size": 128, "learning_rate": 4e-3, "warmup_steps": 60, "max_steps": 600}
TINY_FLAGS = [f"--{name}={value}" for name, value in TINY.items()]
SUFFIXER = """\
import math
from collections import Counter

import hf_pasttense


class Suffixer(hf_pasttense.Learner):
    def fit(self, words):
        self.counts = Counter((word["lemma"][-1], word["form"].removeprefix(word["lemma"])) for word in words)

    def score(self, pairs):
        return [math.log(0.1 + self.counts[pair.lemma[-1], pair.form.removeprefix(pair.lemma)]) for pair in pairs]
"""
NO_NETWORK_EXIT_CODE = 75
DOWNLOAD_SCRIPT = f"""
import errno, socket, sys
from huggingface_hub import snapshot_download
from huggingface_hub.errors import OfflineModeIsEnabled

def is_network_unavailable(error):
    return error is not None and (
        isinstance(error, (socket.gaierror, ConnectionRefusedError, OfflineModeIsEnabled))
        or getattr(error, "errno", None) in (errno.ENETUNREACH, errno.EHOSTUNREACH, errno.ENETDOWN)
        or type(error).__name__ == "ConnectTimeout"
        or is_network_unavailable(error.__cause__ or error.__context__)
    )

try:
    print(snapshot_download(sys.argv[1], allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
except Exception as error:
    if is_network_unavailable(error):
        sys.exit({NO_NETWORK_EXIT_CODE})
    raise
"""


def download_model(name, environment):
    """Return the directory of Hub model `name`. Skip the test if there is no network, and fail on any other error."""
    command = [sys.executable, "-c", DOWNLOAD_SCRIPT, name]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode == NO_NETWORK_EXIT_CODE:
        pytest.skip(f"Cannot download {name}: the Hub is unreachable.")
    if process.returncode:
        pytest.fail(f"Cannot download {name}:\n{process.stderr}")
    return process.stdout.strip()


def write_file(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def write_study(directory, lexicon, **keys):
    shutil.copy(lexicon, directory / "verbs.csv")
    (directory / "study.yaml").write_text(yaml.safe_dump({"data": "verbs.csv", "max_steps": 4, **TINY, **keys}))
    return directory / "study.yaml"


def run_python(code):
    code = f"import gc; gc.set_threshold(100_000)\n{code}"  # imports transformers a quarter faster
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def create_run_spec(recipe, lexicon, **settings):
    return RunSpec(load_recipe(recipe).with_settings(settings), lexicon)


def read_results(directory):
    return json.loads((Path(directory) / "results.json").read_bytes())


WUGS = "lemma,form,type,rating,production\n" + "".join(
    f"{stem},{stem}t,<script>,{rating},0.{rating}\n"
    for rating, stem in enumerate(["bɪk", "lɪk", "dɪk", "=ɪk"], start=1)
)


def get_rows(lexicon, *columns):
    return set(lexicon.verbs[list(columns or ("lemma", "form"))].itertuples(index=False, name=None))


def predict_best_form(model, word, **options):
    return inflect(model, word, **options)[0]["forms"][0]["form"]


def train_on_whole_sample(sample, directory):
    """Return the directory of an `mgl` run that was trained on every row of `sample`."""
    test_file = write_file(directory / "other.csv", "lemma,form\nzzz,zzzz\n")
    train("mgl", SAMPLES / sample, directory / "run", test=test_file)
    return directory / "run"


def run_tasks_in_process(tasks, worker_count):
    return run_in_this_process(tasks)


def fit_learner(recipe, lexicon, **settings):
    spec = create_run_spec(recipe, lexicon, **settings)
    learner = spec.create_learner(spec.get_training_data())
    learner.fit(spec.get_training_data().words)
    return learner
