"""Which feature bundles are inflection classes of one paradigm cell, as the genders of German plurals are."""

from collections.abc import Hashable, Mapping

from hf_pasttense.morphology.pairs import Pair

MAX_SHARED_LEMMA_SHARE = 0.1  # between two inflection classes


def are_inflection_classes(first: Mapping[Pair, Hashable], second: Mapping[Pair, Hashable]) -> bool:
    """Return True if two bundles share few lemmas but most changes, as genders do and cases do not.

    `first` and `second` map each pair of a bundle to its change.
    """
    first_lemmas = {pair.lemma for pair in first}
    second_lemmas = {pair.lemma for pair in second}
    if len(first_lemmas & second_lemmas) > MAX_SHARED_LEMMA_SHARE * min(len(first_lemmas), len(second_lemmas)):
        return False
    shared = set(first.values()) & set(second.values())
    return all(sum(item in shared for item in bundle.values()) > len(bundle) / 2 for bundle in (first, second))
