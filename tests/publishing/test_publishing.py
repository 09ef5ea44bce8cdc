import json
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from datasets import load_dataset
from huggingface_hub import DatasetCard, ModelCard
from safetensors.torch import load_file
from stand_in_hub import Repo
from support import TINY
from transformers.dynamic_module_utils import get_imports

import hf_pasttense
from hf_pasttense import InputError
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.io.output_directory import MANIFEST_FILE

SHORT_TRAINING_FLAGS = [f"--{name}={value}" for name, value in (TINY | {"max_steps": 2}).items()]
STANDALONE_SCRIPT = """
import json, sys
sys.modules["hf_pasttense"] = None
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
{example}
tokenizer = AutoTokenizer.from_pretrained("lab/labelled", trust_remote_code=True)
model = AutoModelForSeq2SeqLM.from_pretrained("lab/labelled", trust_remote_code=True)
generated = tokenizer.decode(model.generate(**tokenizer("wɔk", return_tensors="pt"))[0], skip_special_tokens=True)
try:
    inflect("spling")
except ValueError as error:
    refusal = str(error)
print(json.dumps([inflect(["walk", "/splɪŋ/"]), inflect({{"lemma": "mu", "form": "mud"}}), generated, refusal]))
"""


@pytest.fixture(autouse=True)
def set_token(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "may-write")
    monkeypatch.chdir(tmp_path)


def extract_example(repo):
    return re.search(r"```python\n(.*?)```", repo.files["README.md"].decode(), re.DOTALL)[1]


def test_a_pushed_model_works_with_transformers_alone(hub, pasttense, labelled_run, tmp_path):
    assert pasttense("push", labelled_run, "labelled")[:2] == (0, f"Pushed to {hub.url}/lab/labelled\n")
    repo = hub.repos["lab/labelled"]
    assert repo.private
    for name in (name for name in repo.files if name.endswith(".py")):
        (tmp_path / "module").write_bytes(repo.files[name])
        assert set(get_imports("module")) - sys.stdlib_module_names <= {"torch", "transformers", "tokenizers", "numpy"}

    code = STANDALONE_SCRIPT.format(example=extract_example(repo))
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    inflected, scored, generated, refusal = json.loads(process.stdout.splitlines()[-1])
    assert inflected == hf_pasttense.inflect(labelled_run, ["walk", "/splɪŋ/"])
    assert [scored] == hf_pasttense.score(labelled_run, [("mu", "mud")])
    assert generated.endswith(">wɔkt")
    assert "Type IPA between slashes" in refusal


def test_the_commands_take_a_hub_id_and_run_none_of_its_code(hub, pasttense, base_run):
    hf_pasttense.push(base_run, "lab/base", public=True)
    repo = hub.repos["lab/base"]
    card = ModelCard(repo.files["README.md"].decode())
    accuracy = json.loads((base_run / "results.json").read_bytes())["accuracy"]
    assert (repo.private, card.data.license) == (False, "cc-by-sa-4.0")
    assert [result.metric_value for result in card.data.eval_results] == list(accuracy.values())
    assert "Keep this notice" in card.text

    repo.files |= {name: b"raise SystemExit" for name in repo.files if name.endswith(".py")}
    hub.requests.clear()
    assert pasttense("inflect", "lab/base", "walk", "glorp")[:2] == pasttense("inflect", base_run, "walk", "glorp")[:2]
    assert hf_pasttense.evaluate("lab/base")["accuracy"] == accuracy
    assert not any(request.endswith(".py") for request in hub.requests)


def test_weights_are_never_unpickled(base_run, tmp_path):
    shutil.copytree(base_run, tmp_path / "pickled")
    torch.save(load_file("pickled/model.safetensors"), "pickled/pytorch_model.bin")
    (tmp_path / "pickled/model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        hf_pasttense.inflect("pickled", "walk")


def test_a_push_sends_nothing_private(hub, pasttense, small_lexicon, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    shutil.copy(small_lexicon, tmp_path / "open")  # its name does not make it the open lexicon
    flags = ["--data", tmp_path / "open", "--output_dir", "mine", "--run_name", tmp_path, "--save_strategy", "epoch"]
    status, out, err = pasttense(
        "train", "--recipe", "base_typeirr", *flags, *SHORT_TRAINING_FLAGS, "--push_to_hub", "--hub_token", "may-write"
    )
    assert status == 0, err
    assert f"Pushed to {hub.url}/lab/mine" in out
    repo = hub.repos["lab/mine"]
    assert repo.private
    assert any(tmp_path.glob("mine/checkpoint-*"))
    assert not any("/" in name or name.endswith((".csv", ".bin")) for name in repo.files)
    sent = b"".join(content for name, content in repo.files.items() if not name.endswith((".safetensors", ".py")))
    words = [f'"{word}"' for word in pd.read_csv(small_lexicon)["form"] if len(word) > 2]
    assert not [secret for secret in (str(tmp_path), "may-write", *words) if secret.encode() in sent]

    monkeypatch.setenv("HF_TOKEN", "may-write")
    assert hf_pasttense.inflect("lab/mine", "/bɪk/")[0]["in_training"] is None
    assert "right form" in pasttense("evaluate", "lab/mine", "--test", small_lexicon)[1]
    hf_pasttense.push("mine", "mine", with_lexicon=True)
    assert hf_pasttense.evaluate("lab/mine") == hf_pasttense.evaluate("mine")


def test_the_papers_words_are_never_sent(hub, third_party, pasttense):
    results = hf_pasttense.train("base_typeirr", "ma-gao-2022", "paper", max_steps=2, push_to_hub=True, **TINY)
    assert not any(json.loads(hub.repos["lab/paper"].files["lexicon.json"])["columns"].values())
    assert hf_pasttense.evaluate("lab/paper")["counts"]["irregular"] == results["counts"]["irregular"]
    shutil.copy(next(third_party.rglob("Train_type_irr.csv")), "renamed.csv")
    for command in ("push paper no --with_lexicon", "data push ma-gao-2022 no", "data push renamed.csv no"):
        assert "states no licence" in pasttense(*command.split())[2]
    assert not any(name.endswith("/no") for name in hub.repos)


def test_rules_are_sent_only_with_their_words(hub, small_lexicon, base_run):
    hf_pasttense.train("mgl", small_lexicon, "rules")
    with pytest.raises(InputError, match="stores the words"):
        hf_pasttense.push("rules", "replaced")
    hf_pasttense.push(base_run, "replaced")
    hf_pasttense.push("rules", "replaced", with_lexicon=True)
    assert "model.safetensors" not in hub.repos["lab/replaced"].files
    assert hf_pasttense.inflect("lab/replaced", "/bɪk/") == hf_pasttense.inflect("rules", "/bɪk/")
    exec(extract_example(hub.repos["lab/replaced"]), {})


@pytest.mark.parametrize(
    ("token", "name", "message"),
    [
        ("", "m", "needs a token"),
        ("may-read", "m", "that may write"),
        ("expired", "m", "Cannot push"),
        ("may-write", "a b", "Cannot push"),
    ],
)
def test_push_errors_are_raised_before_training(pasttense, monkeypatch, tmp_path, token, name, message):
    monkeypatch.setenv("HF_TOKEN", token)
    status, _, err = pasttense("train", "--recipe", "base_typeirr", "--push_to_hub", "--hub_model_id", name)
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert message in err


def test_a_failed_upload_loses_nothing_and_can_be_repeated(hub, pasttense, small_lexicon, monkeypatch):
    monkeypatch.setattr(hub, "refuses_commits", True)
    flags = [
        "--data",
        small_lexicon,
        "--output_dir",
        "my run",
        "--hub_model_id",
        "again",
        "--hub_private_repo",
        "false",
        "--license",
        "mit",
    ]
    status, _, err = pasttense("train", "--recipe", "base_typeirr", "--push_to_hub", *flags, *SHORT_TRAINING_FLAGS)
    assert (status, hub.repos["lab/again"].files, hub.repos["lab/again"].private) == (1, {}, False)
    assert "Storage is full" in err
    hub.refuses_commits = False
    assert pasttense(*shlex.split(err.partition("To try again: pasttense")[2]))[0] == 0
    assert "model.safetensors" in hub.repos["lab/again"].files


def test_nothing_is_uploaded_without_the_flag(hub, small_lexicon, tmp_path):
    hub.requests.clear()
    hf_pasttense.train("base_typeirr", small_lexicon, hub_model_id="unasked", max_steps=1, **TINY)
    (tmp_path / "shared.yaml").write_text("push_to_hub: true")
    with pytest.raises(InputError, match="never in a recipe"):
        hf_pasttense.train("shared.yaml", small_lexicon)
    with pytest.raises(InputError, match="not the directory"):
        hf_pasttense.inflect("runs/mistyped", "walk")
    assert hub.requests == []


def test_a_pushed_lexicon_reads_as_its_file_did(hub, pasttense, tmp_path):
    rows = [
        (f"Ba{stem}", f"Ba{stem}{ending}", f"N;{gender}")
        for stem in "klmnprst"
        for ending, gender in [("e", "MASC"), ("en", "FEM")]
    ]
    pd.DataFrame([*rows, ("None", "nan", "N;FEM")], columns=["lemma", "form", "features"]).to_csv(
        "nouns.csv", index=False
    )
    assert "needs a licence" in pasttense("data", "push", "nouns.csv", "nouns", "--public")[2]
    assert pasttense("data", "push", "nouns.csv", "nouns")[0] == 0
    repo = hub.repos["datasets/lab/nouns"]
    assert repo.private
    exec(extract_example(repo), {})

    local, fetched = load_lexicon("nouns.csv"), load_lexicon("lab/nouns")
    assert (fetched.name, fetched.features) == ("lab/nouns", local.features)
    assert sorted(fetched.verbs.to_csv(index=False).split()) == sorted(local.verbs.to_csv(index=False).split())
    (tmp_path / "study.yaml").write_text("recipes: mgl\ndata: lab/nouns")
    assert hf_pasttense.estimate_study("study.yaml")["runs"][0]["name"].startswith("mgl-lab_nouns")
    assert "cannot be fetched" in pasttense("data", "check", "lab/missing")[2]


def test_the_open_lexicon_keeps_its_credits_on_the_hub(hub):
    hf_pasttense.push_data("open", "verbs", public=True)
    card = DatasetCard(hub.repos["datasets/lab/verbs"].files["README.md"].decode())
    assert (card.data.license, "Keep this notice" in card.text) == ("cc-by-sa-4.0", True)
    assert (
        load_dataset("lab/verbs", "typereg")["test"].to_dict()
        == hf_pasttense.load_verbs("open", "typereg")["test"].to_dict()
    )


def test_a_public_repository_needs_the_flag_and_a_licence(hub, pasttense, small_lexicon):
    hf_pasttense.train("base_typeirr", small_lexicon, "run", max_steps=1, **TINY)
    hub.repos["lab/seen"], hub.repos["datasets/lab/seen"] = Repo(private=False), Repo(private=False)
    training = ["train", "--recipe", "base_typeirr", "--data", small_lexicon, "--push_to_hub", "--hub_model_id", "seen"]
    assert "add --hub_private_repo false" in pasttense(*training)[2]
    for command in (["push", "run", "seen"], ["data", "push", small_lexicon, "seen"]):
        assert "lab/seen is public" in pasttense(*command)[2]
        assert "needs a licence" in pasttense(*command, "--public")[2]
        assert "must be one of" in pasttense(*command, "--public", "--license", "CC-BY 4.0")[2]
    assert hub.repos["lab/seen"].files == hub.repos["datasets/lab/seen"].files == {}
    assert pasttense("push", "run", "seen", "--public", "--license", "mit")[0] == 0


@pytest.mark.parametrize(
    ("token", "owner", "is_allowed"),
    [
        ("may-write", "institute", True),
        ("may-write", "journal", False),
        ("may-write", "stranger", False),
        ("for-the-institute", "institute", True),
        ("for-the-institute", "lab", False),
    ],
)
def test_the_right_to_write_for_the_owner_is_checked_before_anything_is_made(
    hub, pasttense, small_lexicon, monkeypatch, token, owner, is_allowed
):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.requests.clear()
    status, _, _ = pasttense("data", "push", small_lexicon, f"{owner}/rights")
    assert (status == 0, "POST /api/repos/create" in hub.requests) == (is_allowed, is_allowed)


def test_unlicensed_copies_are_detected_by_their_rows(hub, third_party, lexicon):
    export = hf_pasttense.export_data("ma-gao-2022", "export")
    copy = pd.read_csv(next(third_party.rglob("Train_type_irr.csv")))
    copy[["ipa_root", "ipa_word"]].sample(300, random_state=0).to_csv("mine.csv", index=False, header=["lemma", "form"])
    copy[["root", "word", "freq"]].to_csv("spelled.csv", index=False)
    hf_pasttense.train("mgl", "mine.csv", "run")
    for data in (export / "lexicon/train.parquet", export / "typeirr/test.parquet", "mine.csv", "spelled.csv"):
        with pytest.raises(InputError, match="has the rows of ma-gao-2022"):
            hf_pasttense.push_data(data, "never")
    with pytest.raises(InputError, match="has the rows of ma-gao-2022"):
        hf_pasttense.push("run", "never", with_lexicon=True)
    assert not any(name.endswith("/never") for name in hub.repos)
    lexicon.verbs[:2000].to_csv("other_english.csv", index=False)
    assert hf_pasttense.push_data("other_english.csv", "other-english")


def test_offline_a_dataset_gives_an_error_rather_than_another_config(hub, small_lexicon, monkeypatch):
    hf_pasttense.push_data(small_lexicon, "cached")
    load_dataset("lab/cached", "typeirr")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="cannot be fetched"):
        load_lexicon("lab/cached")


@pytest.mark.parametrize("has_manifest", [True, False])
def test_user_files_in_member_directories_are_not_uploaded(hub, small_lexicon, tmp_path, caplog, has_manifest):
    hf_pasttense.train("mgl", small_lexicon, "run", members=2)
    (tmp_path / "run/member-1/notes.txt").write_text("private")
    if not has_manifest:
        (tmp_path / "run" / MANIFEST_FILE).unlink()
    repo_id = f"lab/members-{has_manifest}"
    hf_pasttense.push("run", repo_id, with_lexicon=True)
    assert "member-1/notes.txt" not in hub.repos[repo_id].files
    assert "member-1/notes.txt is not uploaded" in caplog.text
    assert hf_pasttense.inflect(repo_id, "/bɪk/") == hf_pasttense.inflect("run", "/bɪk/")
