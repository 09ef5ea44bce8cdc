"""Generated words, and their use in training."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, TINY, create_run_spec
from transformers import TrainerState

from hf_pasttense import InputError, augment, inflect, load_verbs, train
from hf_pasttense.data.lexicons.augmentation import AUGMENTATIONS
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.training_data import get_column_values
from hf_pasttense.io.tables import read_table
from hf_pasttense.learners.base import TrainingContext
from hf_pasttense.learners.neural.training.examples import EpochSampler
from hf_pasttense.learners.neural.training.fitting import build_trainer
from hf_pasttense.morphology.english import build_regular_past
from hf_pasttense.morphology.segments import split_segments
from hf_pasttense.morphology.structure import WordStructure, assign_families
from hf_pasttense.runs.recipes import load_recipe

WORDS = st.text("aeibkstɪŋ'A", min_size=1, max_size=6)


@pytest.fixture(scope="module")
def verbs():
    return load_verbs()["train"]


def list_inflections(dataset):
    return list(zip(dataset["lemma"][:], dataset["form"][:], strict=True))


def build_dataset(pairs):
    return Dataset.from_dict({"lemma": [lemma for lemma, _ in pairs], "form": [form for _, form in pairs]})


def test_vowels_and_prefixes_are_learned_in_any_script(verbs):
    structure = WordStructure(list_inflections(verbs))
    assert structure.vowels == set("aeiouæɑɔəɛɪʊʌ")
    assert {"ri", "dɪs", "oʊvər", "aʊt"} <= structure.prefixes.keys()
    assert not {"s", "st", "b"} & structure.prefixes.keys()
    to_cyrillic = {ord(symbol): 0x430 + index for index, symbol in enumerate(sorted(set("".join(verbs["lemma"]))))}
    cyrillic_structure = WordStructure(
        (lemma.translate(to_cyrillic), form.translate(to_cyrillic)) for lemma, form in list_inflections(verbs)
    )
    assert cyrillic_structure.prefixes == {
        prefix.translate(to_cyrillic): count for prefix, count in structure.prefixes.items()
    }


def test_families_share_a_root_not_only_a_rhyme(lexicon):
    family_by_lemma = assign_families(zip(lexicon.verbs["lemma"], lexicon.verbs["form"], strict=True))
    family_by_spelling = {row.spelling: family_by_lemma[row.lemma] for row in lexicon.verbs.itertuples()}
    for relatives in ("think rethink", "stand understand withstand", "get forget"):
        assert len({family_by_spelling[word] for word in relatives.split()}) == 1
    assert len({family_by_spelling[word] for word in ("ring", "spring", "bring", "sing", "think", "drink")}) == 6


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_generated_words_inflect_like_their_originals(verbs, name):
    augmented = augment(verbs, **{name: 0.5})
    changed_rows = [
        (row, original) for row, original in zip(augmented.to_list(), verbs.to_list(), strict=True) if row != original
    ]
    assert 0.2 < len(changed_rows) / len(verbs) < 0.52
    known_lemmas = set(verbs["lemma"])
    for row, original in changed_rows:
        assert row["lemma"] not in known_lemmas
        assert (row["verb_class"], row["spelling"]) == (original["verb_class"], None)
        assert (row["form"] == build_regular_past(row["lemma"])) == (
            original["form"] == build_regular_past(original["lemma"])
        )


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_augmentation_is_determined_by_the_epoch(verbs, name):
    subset = verbs.select(range(300))
    first, repeated, second = (list_inflections(augment(subset, epoch=epoch, **{name: 0.5})) for epoch in (0, 0, 1))
    assert first == repeated != second


def test_prefixing_language_is_mirrored(verbs):
    reversed_verbs = build_dataset([(lemma[::-1], form[::-1]) for lemma, form in list_inflections(verbs)])
    augmented = list_inflections(augment(reversed_verbs, prefixes=0.5, onset_swaps=0.5))
    assert sum(form[::-1] == build_regular_past(lemma[::-1]) for lemma, form in augmented) > 0.9 * len(augmented)
    assert len(set(augmented) - set(list_inflections(reversed_verbs))) > 0.7 * len(augmented)


def test_capital_letter_stays_initial():
    nouns = [("Haus", "Häuser"), ("Rathaus", "Rathäuser"), ("Bahn", "Bahnen"), ("Rabe", "Raben"), ("Hut", "Hüte")]
    augmented = {
        pair for epoch in range(9) for pair in list_inflections(augment(build_dataset(nouns), compounds=1, epoch=epoch))
    }
    assert len(augmented) > 15
    assert all(lemma.istitle() and form.istitle() for lemma, form in augmented)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=12))
def test_generated_words_use_known_symbols_and_never_replace_existing_forms(pairs):
    augmented = list_inflections(augment(build_dataset(pairs), **dict.fromkeys(AUGMENTATIONS, 0.2)))
    assert set("".join(map("".join, augmented))) <= set("".join(map("".join, pairs)))
    assert all(all(pair) and (pair in pairs or pair[0] not in dict(pairs)) for pair in augmented)


def test_invalid_shares_are_rejected(verbs):
    with pytest.raises(InputError, match="add up to 1"):
        augment(verbs, prefixes=0.6, compounds=0.6)
    with pytest.raises(InputError, match="Did you mean 'prefixes'"):
        augment(verbs, prefix=0.1)


def decode_first_epochs(recipe, lexicon, directory):
    spec = create_run_spec(recipe, lexicon, **TINY)
    trainer = build_trainer(spec.settings, spec.seed, spec.get_training_data(), TrainingContext(directory))
    decode = trainer.processing_class.decode
    epochs = map(trainer.get_train_dataloader().encode_epoch, range(2))
    return [[decode(examples.targets[row], skip_special_tokens=True) for row in examples.order] for examples in epochs]


def test_augmentation_is_independent_of_held_out_words(small_lexicon, lexicon, tmp_path):
    long_words = lexicon.verbs[lexicon.verbs["lemma"].str.len() > 6][["lemma", "form"]]
    targets = []
    for held_out in (long_words[:400], long_words[400:800]):
        held_out[:200].to_csv(tmp_path / "dev.csv", index=False)
        held_out[200:].to_csv(tmp_path / "test.csv", index=False)
        targets.append(
            decode_first_epochs(
                "best", load_lexicon(small_lexicon, tmp_path / "dev.csv", tmp_path / "test.csv"), tmp_path
            )
        )
    assert targets[0] == targets[1]
    assert targets[0][0] != targets[0][1]


def test_irregulars_are_oversampled_to_their_share(lexicon):
    spec = create_run_spec("base_typeirr", lexicon, irregular_share=0.25)
    sampler = EpochSampler(spec.get_training_data(), spec.settings)
    counts = Counter(sampler.data.words.select(sampler.sample_rows(0))["regularity"][:])
    assert counts["irregular"] / counts.total() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("name", ["tie_bar.csv", "stress_prefix.csv"])
def test_generated_words_have_whole_segments_and_one_stress(name):
    pairs = [pair[:2] for pair in read_table(SAMPLES / name).read_pairs()]
    shares = dict.fromkeys(AUGMENTATIONS, 0.2)
    augmented = {
        pair for epoch in range(20) for pair in list_inflections(augment(build_dataset(pairs), epoch=epoch, **shares))
    }
    known_segments = {segment for pair in pairs for word in pair for segment in split_segments(word)}
    assert len(augmented) > 3 * len(pairs)
    segments = {segment for pair in augmented for word in pair for segment in split_segments(word)}
    assert segments <= known_segments | {"tʃ"}  # a t and a ʃ may become adjacent
    assert {word.count("ˈ") for pair in augmented for word in pair} == {pairs[0][0].count("ˈ")}


def test_variants_are_sampled_by_frequency(lexicon):
    frequency = lexicon.verbs.set_index("form_spelling")["frequency"]
    for recipe in ("best", "humanlike", "bilstm", "mgl"):
        assert load_recipe(recipe).condition == "typeboth"
    spec = create_run_spec("humanlike_network", lexicon)
    sampler = EpochSampler(spec.get_training_data(), spec.settings)
    spellings = get_column_values(sampler.data.words, "form_spelling")
    counts = Counter(spellings[np.concatenate([sampler.sample_rows(epoch) for epoch in range(300)])])
    assert counts["learned"] + counts["learnt"] == counts["walked"] == 300
    assert counts["learnt"] / 300 == pytest.approx(
        frequency["learnt"] / frequency[["learnt", "learned"]].sum(), abs=0.05
    )


@pytest.mark.parametrize("is_blocked", [False, True])
def test_generated_test_words_are_counted_or_blocked(tmp_path, is_blocked):
    rows = [(onset + rhyme, onset + past) for onset in "bdfgklmnprst" for rhyme, past in [("ɪk", "ɪkt"), ("ɪŋ", "æŋ")]]
    splits = ["test" if lemma in ("bɪŋ", "dɪk") else "train" for lemma, _ in rows]
    pd.DataFrame(rows, columns=["lemma", "form"]).assign(split=splits).to_csv(tmp_path / "verbs.csv", index=False)
    settings = {"onset_swaps": 0.9, "dev_split": None, "max_steps": 30, "block_test_words": is_blocked}
    results = train("base_typeirr", tmp_path / "verbs.csv", tmp_path / "run", language="en", **settings, **TINY)
    (result,) = inflect(tmp_path / "run", "/bɪŋ/")
    assert result["in_training"] == result["made_by_augmentation"] == (not is_blocked)
    assert results["counts"]["in_training"] == (0 if is_blocked else 2)
    assert results["made_by_augmentation"] == (None if is_blocked else {"stems": 2, "items": 2, "irregular_items": 1})


def test_recorded_words_match_the_batches(small_lexicon, tmp_path):
    spec = create_run_spec("best", load_lexicon(small_lexicon), per_device_train_batch_size=8, **TINY)
    trainer = build_trainer(spec.settings, spec.seed, spec.get_training_data(), TrainingContext(tmp_path))
    batches = trainer.batches
    decoded_batches = []
    for epoch in range(3):
        batches.on_epoch_begin(trainer.args, TrainerState(epoch=epoch, max_steps=1000), trainer.control)
        decoded_batches += [trainer.processing_class.decode(batch["input_ids"].flatten()) for batch in batches]
    step_count = 2 * len(batches) + 1
    lemmas = set(re.findall("<s>(.*?)</s>", "".join(decoded_batches[:step_count])))
    assert {lemma for lemma, _ in batches.collect_inflections(step_count)} == lemmas


def test_no_onset_precedes_an_inflectional_prefix(verbs):
    pairs = [(lemma, f"gə{form}") for lemma, form in list_inflections(verbs) if form != lemma]
    augmented = list_inflections(augment(build_dataset(pairs), onset_swaps=0.5, clippings=0.5))
    assert all(form.startswith("gə") for _, form in augmented)
