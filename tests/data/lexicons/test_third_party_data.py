"""The data of Ma & Gao (2022), and its download."""

import shutil
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from support import create_run_spec

from hf_pasttense import InputError, load_nonce_verbs, load_verbs, resample
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.named_sources import MA_GAO_FILES
from hf_pasttense.data.lexicons.training_data import get_column_values
from hf_pasttense.io.downloads import RemoteFile, fetch_files
from hf_pasttense.morphology.english import VERB_CLASSES, build_regular_past, derive_verb_class

REMOTE_FILE = RemoteFile("owner/repo/abc.txt", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")


def count_values(column, *datasets):
    return Counter(value for dataset in datasets for value in get_column_values(dataset, column))


@pytest.fixture
def serve_directory(monkeypatch, tmp_path):
    servers = []

    def start_server(directory):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory))
        threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
        servers.append(server)
        monkeypatch.delenv("PASTTENSE_DATA_DIR", raising=False)
        monkeypatch.setenv("PASTTENSE_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PASTTENSE_CACHE_DIR", str(tmp_path / "cache"))

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


def test_class_sizes_match_table_1(third_party):
    classes = count_values("verb_class", *load_verbs("ma-gao-2022", "typeirr").values())
    assert [classes[name] for name in VERB_CLASSES] == [2045, 763, 1049, 125, 12, 10, 8, 9, 11, 7]


# The token counts follow the paper's description of the conditions; its table has 147,711 and 49,983.
@pytest.mark.parametrize(
    ("condition", "total", "percent_regular"),
    [("typereg", 3959, 96.6), ("typeirr", 3959, 95.9), ("tokenboth", 147_679, 68.7), ("tokenirr", 49_960, 7.6)],
)
@pytest.mark.parametrize("data", ["ma-gao-2022", "ma-gao-2022-corrected"])
def test_condition_sizes_match_table_2(third_party, data, condition, total, percent_regular):
    verbs = load_verbs(data, condition)
    regularity = count_values("regularity", verbs["train"], verbs["validation"])
    assert regularity.total() == total
    assert round(100 * regularity["regular"] / total, 1) == percent_regular
    assert verbs["test"].num_rows == 80
    assert verbs["train"].features == load_verbs("open")["train"].features


@pytest.mark.parametrize(("method", "regulars"), [("balance", 129), ("regds", 48), ("irregds", 283)])
def test_resampled_epochs_match_table_4(third_party, method, regulars):
    training = create_run_spec(f"base_{method}", load_lexicon("ma-gao-2022")).get_training_data().words
    assert count_values("regularity", resample(training, method)) == {"irregular": 129, "regular": regulars}


def test_derived_classes_agree_with_the_paper(third_party):
    verbs = load_lexicon("ma-gao-2022").verbs
    is_equal = verbs["verb_class"] == list(map(derive_verb_class, verbs["lemma"], verbs["form"]))
    agreement = is_equal.groupby(verbs["regularity"]).mean()
    assert agreement["regular"] >= 0.99
    assert agreement["irregular"] >= 0.95


def test_corrections_change_only_the_known_errors(third_party):
    published, corrected = load_lexicon("ma-gao-2022"), load_lexicon("ma-gao-2022-corrected")
    assert (published.verbs["form"] != corrected.verbs["form"]).sum() == 4 + 14 + 3
    assert (published.verbs["lemma"] != corrected.verbs["lemma"]).sum() == 3
    assert published.verbs["split"].equals(corrected.verbs["split"])
    assert published.sha256 != corrected.sha256
    assert corrected.verbs.set_index("form_spelling").loc["foretold", "form"].endswith("toʊld")
    regulars = corrected.verbs.query("regularity == 'regular'")
    assert list(regulars["form"]) == list(map(build_regular_past, regulars["lemma"]))


def test_nonce_forms_match_the_published_list(third_party, lexicon):
    forms = load_nonce_verbs().to_pandas()
    assert forms["type"].value_counts().to_dict() == {"regular": 58, "irregular": 58, "irregular_2": 16}
    assert forms.notna().all(axis=None)
    assert not forms.duplicated(["lemma", "form"]).any()
    assert set("".join(forms["lemma"] + forms["form"])) <= set("".join(lexicon.verbs["form"]))
    assert list(forms.query("lemma == 'ʧaɪnd'")["form"]) == ["ʧaɪndɪd", "ʧaɪnd", "ʧaʊnd"]

    # The published list differs in six first irregulars, and in no regular.
    (path,) = third_party.glob("*/*/*/Data/Test/Nonce.csv")
    published = pd.read_csv(path)
    assert list(forms.query("type == 'regular'")["form"]) == list(published["ipa_word"])
    assert (forms.query("type == 'irregular'")["form"].to_numpy() != published["ipa_irr"].to_numpy()).sum() == 6


def test_downloaded_data_equals_local_data(third_party, serve_directory):
    expected = load_lexicon("ma-gao-2022").sha256, load_nonce_verbs().to_dict()
    serve_directory(third_party)
    assert (load_lexicon("ma-gao-2022").sha256, load_nonce_verbs().to_dict()) == expected


def test_download_is_verified_and_cached(serve_directory, tmp_path):
    served_file = tmp_path / "served" / REMOTE_FILE.path
    served_file.parent.mkdir(parents=True)
    serve_directory(tmp_path / "served")
    served_file.write_text("abd")
    with pytest.raises(InputError, match="wrong SHA-256"):
        fetch_files("abc", REMOTE_FILE)
    served_file.write_text("abc")
    fetch_files("abc", REMOTE_FILE)
    shutil.rmtree(tmp_path / "served")
    assert fetch_files("abc", REMOTE_FILE)[0].read_text() == "abc"


def test_unreachable_data_error_names_the_url_and_the_path():
    path = MA_GAO_FILES[-1].path
    with pytest.raises(
        InputError,
        match=rf"save http\S+/{path}\n +as \S+cache\d*/{path}",
    ):
        load_verbs("ma-gao-2022")


def test_local_directory_is_verified(monkeypatch, tmp_path):
    monkeypatch.setenv("PASTTENSE_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match=f"as {tmp_path / REMOTE_FILE.path}"):
        fetch_files("abc", REMOTE_FILE)
    (tmp_path / REMOTE_FILE.path).parent.mkdir(parents=True)
    (tmp_path / REMOTE_FILE.path).write_text("edited")
    with pytest.raises(InputError, match="not the published file"):
        fetch_files("abc", REMOTE_FILE)
