import gc
import json
import os
import shutil
import socket
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from stand_in_hub import Hub

# The Hub's clients read these when they are imported. Only `pretrained` uses the real Hub and the user's cache.
USERS_ENVIRONMENT = json.loads(os.environ.setdefault("PASTTENSE_TEST_ENVIRONMENT", json.dumps(dict(os.environ))))
HUB, HUB_HOME = Hub(), tempfile.TemporaryDirectory()
for variable in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_", "TRANSFORMERS_"))]:
    del os.environ[variable]
HUB_TIMEOUTS = {"HF_HUB_ETAG_TIMEOUT": "120", "HF_HUB_DOWNLOAD_TIMEOUT": "300"}  # in seconds
os.environ |= HUB_TIMEOUTS | {
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": HUB_HOME.name,
    "HF_HUB_DISABLE_XET": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # each subprocess would compile the package again
os.environ["OMP_NUM_THREADS"] = "1"  # the test files run side by side, one on each core

gc.set_threshold(100_000)  # as in the command: torch and transformers create a million long-lived objects

import datasets
import pytest
import torch
from filelock import FileLock, Timeout
from hypothesis import settings
from support import QUICK, WUGS, create_run_spec, download_model, run_tasks_in_process, write_file, write_study

import hf_pasttense
from hf_pasttense.cli.main import main
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.learners.neural.training.fitting import build_model
from hf_pasttense.reporting.figure import STYLE

datasets.config.USE_PARQUET_EXPORT = False  # it would query another host
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

LSTM_SETTINGS = {"hidden_size": 48, "intermediate_size": 24, "num_hidden_layers": 1, "dropout": 0}
LSTM_SETTINGS |= {"max_steps": 500, "learning_rate": 0.02, "warmup_steps": 10}
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SHARED_RUNS = {
    "labelled": ("label2_typeirr_copy", QUICK),
    "base": ("base_typeirr", QUICK),
    "lstm": ("bilstm", LSTM_SETTINGS),
    "rules": ("mgl", {"vocabulary_size": 1500}),
}
THIRD_PARTY = os.environ.get("PASTTENSE_DATA_DIR") and Path(os.environ["PASTTENSE_DATA_DIR"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """Sends all downloads to a local port on which nothing listens."""
    with socket.socket() as unused, pytest.MonkeyPatch.context() as patch:
        unused.bind(("127.0.0.1", 0))
        patch.setenv("PASTTENSE_DATA_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        patch.setenv("PASTTENSE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PASTTENSE_DATA_DIR", raising=False)
        yield


@pytest.fixture(autouse=True)
def frozen_heap():
    """Hides long-lived objects from the collector. The Trainer collects at each start, which would take 0.5 s."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def hub():
    return HUB


@pytest.fixture
def third_party(monkeypatch):
    if not THIRD_PARTY:
        pytest.skip("needs the third-party data: set PASTTENSE_DATA_DIR")
    monkeypatch.setenv("PASTTENSE_DATA_DIR", str(THIRD_PARTY))
    return THIRD_PARTY


@pytest.fixture(scope="session")
def lexicon():
    return load_lexicon("open")


@pytest.fixture(scope="session")
def untrained(lexicon):
    def build(recipe, **sizes):
        settings = create_run_spec(recipe, lexicon, **{"hidden_size": 32, "intermediate_size": 64} | sizes).settings
        torch.manual_seed(0)
        model, tokenizer = build_model(settings, lexicon)
        return model.eval(), tokenizer

    return build


@pytest.fixture(scope="session")
def create_shared_dir(offline, tmp_path_factory):
    """Creates a directory once, however many processes run the tests."""
    base = tmp_path_factory.getbasetemp()
    root = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def create_directory(name, fill, timeout=-1):
        with FileLock(root / f"{name}.lock", timeout=timeout):
            if not (root / f"{name}.done").exists():
                (root / name).mkdir(exist_ok=True)
                fill(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return create_directory


@pytest.fixture(scope="session")
def get_shared_run(create_shared_dir):
    def train_once(name, timeout=-1):
        recipe, settings = SHARED_RUNS[name]
        return create_shared_dir(name, lambda path: hf_pasttense.train(recipe, output_dir=path, **settings), timeout)

    def get_run(name):
        # While another process trains this run, train another one instead of waiting.
        for other_name in SHARED_RUNS:
            with suppress(Timeout):
                return train_once(name, timeout=0)
            with suppress(Timeout):
                train_once(other_name, timeout=0)
        return train_once(name)

    return get_run


@pytest.fixture(scope="session")
def rule_run(get_shared_run):
    return get_shared_run("rules")


@pytest.fixture(scope="session")
def lstm_run(get_shared_run):
    return get_shared_run("lstm")


@pytest.fixture(scope="session")
def finished(create_shared_dir, small_lexicon):
    """A study's file, and its directory."""

    def fill(directory):
        write_file(directory / "wugs.csv", WUGS)
        recipes = ["base_typeirr", "label2_typeirr", "base_tokenirr"]
        study = write_study(directory, small_lexicon, recipes=recipes, seeds=[1, 2], wugs="wugs.csv")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("hf_pasttense.learners.workers.run_in_processes", run_tasks_in_process)
            result = hf_pasttense.run_study(study, directory / "out")
        assert (len(result["trained"]), result["failed"]) == (6, {})

    directory = create_shared_dir("study", fill)
    return directory / "study.yaml", directory / "out"


@pytest.fixture(scope="session")
def base_run(get_shared_run):
    return get_shared_run("base")


@pytest.fixture(scope="session")
def labelled_run(get_shared_run):
    return get_shared_run("labelled")


@pytest.fixture(scope="session", params=["base_run", "labelled_run"])
def inflector(request):
    return hf_pasttense.Inflector.load(request.getfixturevalue(request.param), "cpu")


@pytest.fixture(scope="session")
def small_lexicon(lexicon, tmp_path_factory):
    """A user's file with some of the open verbs."""
    path = tmp_path_factory.mktemp("data") / "small.csv"
    short = lexicon.verbs[lexicon.verbs["lemma"].str.len() <= 4]
    short.groupby("regularity").head(30).drop(columns=["split", "features"]).to_csv(path, index=False)
    return path


@pytest.fixture
def pasttense(capsys):
    """Run the command in this process, and return its status, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def in_process_tasks(monkeypatch, request):
    """A study's tasks run in this process, for the tests that are not about its workers, which take long to start."""
    monkeypatch.setattr("hf_pasttense.learners.workers.run_in_processes", run_tasks_in_process)
    if "real_figures" not in request.fixturenames:  # which takes most of a small report's time
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.write_bytes(b""))


@pytest.fixture
def real_figures(monkeypatch):
    """Makes `in_process_tasks` draw its figures. Type 3 fonts halve the time; `finished` has the default fonts."""
    monkeypatch.setitem(STYLE, "pdf.fonttype", 3)


@pytest.fixture(scope="session")
def pretrained():
    """The directory of a public model, which a process of its own downloads."""
    return cache(partial(download_model, environment=USERS_ENVIRONMENT | HUB_TIMEOUTS))


@pytest.fixture
def few_resamples(monkeypatch):
    """Shortens the bootstrap and the split halves, for tests that make many comparisons."""
    monkeypatch.setattr("hf_pasttense.evaluation.rho.MAX_RESAMPLES", 200)
    monkeypatch.setattr("hf_pasttense.data.experiments.experiment.MAX_SPLIT_COUNT", 20)
    monkeypatch.setattr("hf_pasttense.evaluation.participants.MAX_PERMUTATIONS", 399)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the program chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
