import pytest
from support import TINY, create_run_spec

from hf_pasttense import InputError, train
from hf_pasttense.runs.recipes import list_paper_recipes, load_recipe


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("bilstm", {"copy": True}, "cannot use copy"),
        ("label2_typeirr", {"learner": "rules"}, "cannot use labels"),
        ("mgl", {"condition": "tokenirr"}, "token freq"),
        ("mgl", {"dropout": 0.1}, "'rules' cannot use dropout"),
        ("mgl", {"max_steps": 1}, "cannot use max_steps"),
        ("best", {"hidden_size": 4_000_000}, "cannot be trained in this machine"),
        ("bilstm", {"intermediate_size": 10**12}, "cannot be trained in this machine"),
        ("best", {"num_hidden_layers": 10**6}, "num_hidden_layers cannot be"),
    ],
)
def test_unsupported_settings_are_rejected(recipe, settings, message):
    with pytest.raises(InputError, match=message):
        train(recipe, **settings)


def test_there_are_56_recipes_with_the_papers_settings(lexicon):
    assert len(list_paper_recipes()) == 56
    batch_sizes_and_epochs = {"typereg": (32, 30), "tokenirr": (64, 30), "tokenboth": (128, 30), "regds": (8, 100)}
    for training_set, expected in batch_sizes_and_epochs.items():
        settings = create_run_spec(f"labelvc_{training_set}_copy", lexicon).settings.trainer
        assert (settings["per_device_train_batch_size"], settings["num_train_epochs"]) == expected


def test_a_yaml_recipe_extends_a_named_one_and_splits_by_lemma(lexicon, tmp_path):
    (tmp_path / "custom.yaml").write_text("extends: label2_tokenirr\nlearning_rate: 1e-3\ndropout: 0.2\ncopy: true\n")
    recipe = load_recipe(tmp_path / "custom.yaml")
    settings = create_run_spec(recipe, lexicon).settings
    assert (recipe.name, recipe.labels, recipe.copy, recipe.dev_split) == ("custom", "label2", True, "lemma")
    assert settings.dropout == 0.2
    assert (settings.trainer["learning_rate"], settings.trainer["per_device_train_batch_size"]) == (1e-3, 64)


def test_explicit_epochs_override_a_recipes_max_steps(small_lexicon, tmp_path):
    assert train("best", small_lexicon, tmp_path, num_train_epochs=2, **TINY)["training"]["steps"] == 2
