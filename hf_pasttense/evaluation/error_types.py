"""The error types of the paper's Table 10, derived by rule."""

from collections.abc import Iterable

from hf_pasttense.morphology.changes import SUFFIX_ONLY, Change
from hf_pasttense.morphology.english import IRREGULAR, REGULAR, REGULAR_CLASSES, split_at_last_vowel
from hf_pasttense.morphology.notation import PAPER_NOTATION
from hf_pasttense.morphology.pairs import Inflection

ERROR_TYPES = {
    REGULAR: ("classification", "inflection", "copy"),
    IRREGULAR: ("classification", "inflection", "creative"),
}


class ErrorClassifier:
    """Assigns ERROR_TYPES, given the (lemma, form) pairs of the training data's `irregulars`."""

    def __init__(self, irregulars: Iterable[Inflection]) -> None:
        self.known_changes = {
            _extract_syllable_changes(PAPER_NOTATION.rewrite(lemma), PAPER_NOTATION.rewrite(form))
            for lemma, form in irregulars
        }

    def __call__(self, lemma: str, wrong_form: str, regularity: str) -> str:
        """Return the error type of `wrong_form` as the past of `lemma`, a verb of the given `regularity`."""
        lemma, form = PAPER_NOTATION.rewrite(lemma), PAPER_NOTATION.rewrite(wrong_form)
        is_suffixed_stem = any(form == lemma + suffix for suffix in REGULAR_CLASSES)
        is_known_change = _extract_syllable_changes(lemma, form) in self.known_changes
        if regularity == REGULAR:
            if is_suffixed_stem:
                return "inflection"
            return "classification" if is_known_change else "copy"
        if is_known_change and not is_suffixed_stem:
            return "inflection"
        # A suffix on a miscopied stem still treats the verb as regular.
        has_regular_suffix = any(form.endswith(lemma[-1] + suffix) for suffix in REGULAR_CLASSES)
        return "classification" if has_regular_suffix else "creative"


def _extract_syllable_changes(lemma: str, form: str) -> tuple[Change, ...]:
    """Return the changes before, in and after the last vowel. "Sing, sang" and "begin, began" have the same ones."""
    lemma_head, lemma_vowel, lemma_coda = split_at_last_vowel(lemma)
    form_head, form_vowel, form_coda = split_at_last_vowel(form)
    return (
        Change.extract(lemma_head, form_head, SUFFIX_ONLY),
        Change.from_segments((lemma_vowel,), (form_vowel,), SUFFIX_ONLY),  # a run of vowels is one unit
        Change.extract(lemma_coda, form_coda, SUFFIX_ONLY),
    )
