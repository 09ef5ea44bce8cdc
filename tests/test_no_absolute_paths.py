"""Given absolute paths as input, no command writes or uploads one."""

import io
import json
import re
import shutil
from base64 import b64decode
from urllib.parse import unquote_to_bytes

import pandas as pd
import pytest
import yaml
from huggingface_hub import snapshot_download
from stand_in_hub import Repo
from support import ROOT, TINY, TINY_FLAGS, write_file

from hf_pasttense import InputError, push, report, run_study, score, train
from hf_pasttense.runs.record import redact_paths

# A parent directory of every input and output. It is alphabetic, so that it survives escaping and conversion to a slug.
MARKER = "privatehome"
PAIRS = [("spling", "splang")]


@pytest.fixture
def project_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "may-write")
    ignored = shutil.ignore_patterns("runs", "comparison", "study.*")
    return shutil.copytree(ROOT / "tests/released/0.4.0", tmp_path / MARKER / "project", ignore=ignored)


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def decode_file(name, content):
    """Return `name` and `content` as one text, with Parquet cells and data URLs decoded."""
    if name.endswith(".parquet"):
        content += pd.read_parquet(io.BytesIO(content)).to_csv().encode()
    embedded = [b64decode(unquote_to_bytes(data)) for data in re.findall(rb";base64,([\w+/=%]+)", content)]
    return b"\n".join([name.encode(), content, *embedded]).decode(errors="replace")


def find_leaks(files):
    """Return the first match in each file that contains a path of the project or of the package."""
    assert files
    pattern = re.compile(f"({MARKER}|{re.escape(str(ROOT / 'hf_pasttense'))}).{{0,80}}")
    matches = {name: pattern.search(decode_file(name, content)) for name, content in files.items()}
    return {name: match[0] for name, match in matches.items() if match}


def test_outputs_and_uploads_contain_no_absolute_path(
    project_dir, small_lexicon, pasttense, hub, in_process_tasks, real_figures
):
    def run_command(*arguments):
        status, _, stderr = pasttense(*arguments)
        assert status == 0, stderr

    output_dir = project_dir / "output"
    lexicon, ratings = project_dir / "verbs.csv", project_dir / "ratings.csv"
    stimuli_lexicon = shutil.copy(small_lexicon, project_dir)  # `stimuli` needs more words than verbs.csv has
    user_learner = f"{project_dir / 'own_learners.py'}:Suffixer"
    network_flags = [*TINY_FLAGS, "--max_steps=2"]
    recipes = {
        "first/run": ["mgl"],
        "second/run": ["gcm"],
        "network": ["base_typeirr", *network_flags],
        "mixture": [project_dir / "mixture.yaml", *network_flags],
        "user": [user_learner],
    }
    uploads = {}
    for index, (name, recipe) in enumerate(recipes.items()):
        run_dir = output_dir / name
        data = stimuli_lexicon if run_dir.name == "run" else lexicon
        run_command("train", "--data", data, "--wugs", ratings, "--output_dir", run_dir, "--recipe", *recipe)
        run_command("push", run_dir, f"paths-{index}", "--with_lexicon")
        uploads |= {f"hub/{name}/{path}": content for path, content in hub.repos[f"lab/paths-{index}"].files.items()}

    study_recipes = [user_learner, str(project_dir / "population.yaml"), "mgl"]
    study = {"recipes": study_recipes, "data": str(lexicon), "wugs": str(ratings), "max_steps": 2} | TINY
    study_file = write_file(project_dir / "study.yaml", yaml.safe_dump(study))
    run_command("study", study_file, "--output_dir", output_dir / "study")
    shutil.rmtree(output_dir / "study/report")
    run_command("report", output_dir / "study")

    runs = [output_dir / "first/run", output_dir / "second/run"]
    run_command("compare", *runs, "--experiment", ratings, "--output_dir", output_dir / "comparison")
    run_command("stimuli", *runs, "--count", 2, "--output", output_dir / "stimuli.csv")
    run_command("data", "export", lexicon, "--output_dir", output_dir / "dataset")
    run_command("data", "push", lexicon, "paths-data")
    (dataset_files,) = (repo.files for name, repo in hub.repos.items() if name.endswith("lab/paths-data"))
    uploads |= {f"hub/dataset/{path}": content for path, content in dataset_files.items()}

    assert find_leaks(read_files(output_dir) | uploads) == {}
    assert "second/run" in (output_dir / "comparison/index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("is_absolute", "members"), [(True, 1), (True, 2), (False, 1)])
def test_push_removes_the_path_of_a_local_language_model(project_dir, hub, monkeypatch, is_absolute, members):
    model_dir = shutil.move(project_dir / "tiny_gpt2", project_dir.parent)
    run_dir, repo = project_dir / "run", f"lab/local-model-{is_absolute}-{members}"
    monkeypatch.chdir(project_dir.parent.parent)
    model = model_dir if is_absolute else f"{MARKER}/tiny_gpt2"
    train("gpt2", project_dir / "verbs.csv", run_dir, model=model, members=members, language="en")
    expected = score(run_dir, PAIRS)
    assert model_dir not in (run_dir / "README.md").read_text(encoding="utf-8")

    monkeypatch.chdir(project_dir)  # here the relative path has the form of a Hub id
    push(run_dir, repo, with_lexicon=True)
    assert find_leaks(hub.repos[repo].files) == {}
    assert json.loads(hub.repos[repo].files["results.json"])["recipe"]["model"] == "local:tiny_gpt2"
    with pytest.raises(InputError, match=r"local language model 'tiny_gpt2'.* set settings\.model"):
        score(repo, PAIRS)

    download_dir = shutil.copytree(snapshot_download(repo), project_dir / "download")
    for path in download_dir.rglob("language_model.json"):
        write_file(path, path.read_text(encoding="utf-8").replace('"local:tiny_gpt2"', json.dumps(model_dir)))
    assert score(download_dir, PAIRS) == expected


def test_push_keeps_the_hub_id_of_a_language_model(project_dir, hub):
    hub.repos["publisher/tiny"] = Repo(False, read_files(project_dir / "tiny_gpt2"))
    train("gpt2", project_dir / "verbs.csv", project_dir / "run", model="publisher/tiny", language="en")
    push(project_dir / "run", "hub-model", with_lexicon=True)
    assert score("lab/hub-model", PAIRS) == score(project_dir / "run", PAIRS)


def test_a_study_shortens_the_paths_of_local_models_and_keeps_them_distinct(
    project_dir, in_process_tasks, real_figures
):
    models = [str(shutil.copytree(project_dir / "tiny_gpt2", project_dir / name / "lm")) for name in ("a", "b", "c")]
    recipe_file = write_file(project_dir / "local.yaml", yaml.safe_dump({"extends": "gpt2", "model": models[2]}))
    study = {"recipes": "gpt2", "data": "verbs.csv", "wugs": "ratings.csv", "language": "en"}
    study_file = write_file(project_dir / "study.yaml", yaml.safe_dump(study))
    study_dir = project_dir / "output"
    for overrides in ({"model": models[0]}, {"model": models[1]}, {"recipes": recipe_file}):
        assert len(run_study(study_file, study_dir, **overrides)["trained"]) == 1

    # A run needs the path to load its model. `push` removes it from these two files.
    private_files = ("results.json", "language_model.json")
    shared_files = {
        name: content for name, content in read_files(study_dir).items() if not name.endswith(private_files)
    }
    assert find_leaks(shared_files) == {}
    labels = pd.read_csv(study_dir / "report/runs.csv")["label"].tolist()
    assert labels == [f"gpt2 model={redact_paths(models[0])}", f"gpt2 model={redact_paths(models[1])}", "local"]
    assert labels[0] != labels[1]

    # Earlier releases wrote the path to study.json.
    manifest = json.loads((study_dir / "study.json").read_bytes())
    manifest["runs"][0]["settings"]["model"] = models[0]
    write_file(study_dir / "study.json", json.dumps(manifest))
    report(study_dir)
    assert find_leaks(read_files(study_dir / "report")) == {}


def test_paths_are_shortened_at_any_depth_and_other_text_is_unchanged():
    unchanged = ["openai-community/gpt2", "models/lm", "/ɪŋ/", 0.5, None]
    assert redact_paths(unchanged) == unchanged
    parts = redact_paths({"parts": [{"model": f"/{MARKER}/lm"}, {"model": rf"C:\{MARKER}\lm"}]})["parts"]
    assert all(re.fullmatch(r"lm \([0-9a-f]{6}\)", part["model"]) for part in parts)
