"""Frequency expansion, resampling and the dev split."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from support import create_run_spec

from hf_pasttense import InputError, expand_by_frequency, load_verbs, resample
from hf_pasttense.data.lexicons.axes import RESAMPLERS
from hf_pasttense.data.lexicons.splits import sample_stratified
from hf_pasttense.data.lexicons.training_data import get_column_values

TWO_VERBS = Dataset.from_dict({"lemma": ["a", "b"], "frequency": [2, 3], "regularity": ["regular", "irregular"]})


def test_expand_by_frequency():
    assert "".join(expand_by_frequency(TWO_VERBS)["lemma"]) == "aabbb"
    assert "".join(expand_by_frequency(TWO_VERBS, only="irregular")["lemma"]) == "abbb"


def test_expanding_types_gives_the_token_condition():
    expanded = expand_by_frequency(load_verbs("open", "typeirr")["train"], only="irregular")
    assert expanded.to_dict() == load_verbs("open", "tokenirr")["train"].to_dict()


@pytest.mark.parametrize(("frequency", "message"), [(10**9, "limit"), (0, "whole"), (1.5, "whole")])
def test_invalid_frequencies_are_rejected(frequency, message):
    with pytest.raises(InputError, match=message):
        expand_by_frequency(Dataset.from_dict({"frequency": [frequency]}))


@pytest.mark.parametrize("method", RESAMPLERS)
def test_resampler_keeps_every_irregular_and_redraws_regulars(method):
    verbs = load_verbs("open")["train"].shuffle(seed=0)
    first, repeated, second = (resample(verbs, method, seed=1, epoch=epoch) for epoch in (0, 0, 1))
    assert first.to_dict() == repeated.to_dict() != second.to_dict()

    def count_irregulars(dataset):
        return Counter(get_column_values(dataset, "spelling")[get_column_values(dataset, "regularity") == "irregular"])

    assert count_irregulars(first) == count_irregulars(second) == count_irregulars(verbs)
    assert count_irregulars(first).total() / len(first) == pytest.approx(RESAMPLERS[method], abs=0.004)


@given(st.lists(st.sampled_from("abc"), min_size=1), st.floats(0, 1), st.integers(0, 99))
def test_stratified_sample_is_proportional(strata, share, seed):
    strata = pd.Series(strata)
    count = int(share * len(strata))
    sample = sample_stratified(strata, count, np.random.default_rng(seed))
    assert len(set(sample)) == count
    for name, size in strata.value_counts().items():
        assert abs((strata[sample] == name).sum() - size * count / len(strata)) <= 1


def test_only_the_paper_dev_split_shares_lemmas_with_training(lexicon):
    training_data = create_run_spec("base_tokenirr", lexicon).get_training_data()
    assert len(training_data.dev) / (len(training_data.dev) + len(training_data.training)) == pytest.approx(
        0.1, abs=1e-3
    )
    assert set(training_data.training["lemma"]) & set(training_data.dev["lemma"])

    training_data = create_run_spec("base_tokenirr", lexicon, dev_split="lemma").get_training_data()
    assert not set(training_data.training["lemma"]) & set(training_data.dev["lemma"])
