"""`Speller`: a readable spelling for a transcribed lemma or form, given a run's lexicon."""

from functools import cache, cached_property

from hf_pasttense.data.lexicons.open_lexicon import read_open_lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.transducer import MIN_EXAMPLE_COUNT, Transducer
from hf_pasttense.morphology.english import compute_sound_key, spell_by_rule, spell_form_by_rule, to_american
from hf_pasttense.morphology.notation import ENGLISH
from hf_pasttense.morphology.segments import remove_stress


class Speller:
    """Spells words in the notation of `snapshot`. Without a snapshot, they are English IPA.

    A word of the lexicon gets its own spelling. Any other is spelled by rule in English, and in another language by
    correspondences that are learnt from the lexicon's spellings on first use.
    """

    def __init__(self, snapshot: LexiconSnapshot | None = None) -> None:
        self._is_english = snapshot is None or snapshot.language == ENGLISH
        self._rows = snapshot.spelled_rows if snapshot else []
        self.is_transcribed = snapshot is None or snapshot.is_transcribed
        self._lemma_spellings = {lemma: spelling for lemma, _, spelling, _ in reversed(self._rows)}
        self._form_spellings = {(spelling, form): text for _, form, spelling, text in reversed(self._rows) if text}

    def spell(self, lemma: str, form: str | None = None, spelling: str | None = None) -> str | None:
        """Return the spelling of `form`, or of `lemma` if `form` is None. Return None if there is no way to spell it.

        Args:
            lemma, form: Words in the model's notation. If that is spelling, they are returned unchanged.
            spelling: The spelling of `lemma`, if the caller has one. Its forms keep as much of it as they can.
        """
        if not self.is_transcribed:
            return lemma if form is None else form
        spelling = spelling or self._lemma_spellings.get(lemma) or self._spell_new_lemma(lemma)
        if form is None or form == lemma:
            return self._form_spellings.get((spelling or "", form or ""), spelling)
        if not spelling or not form:
            return None
        if (spelling, form) in self._form_spellings:
            return self._form_spellings[spelling, form]
        if self._is_english:
            irregular_spelling = _load_irregular_spellings().get((spelling, compute_sound_key(form)))
            return irregular_spelling or spell_form_by_rule(lemma, form, spelling)
        if self._transducer is None:
            return None
        form_spelling = self._transducer.convert_like(remove_stress(form), remove_stress(lemma), spelling.lower())
        return form_spelling.capitalize() if form_spelling and spelling.istitle() else form_spelling

    def _spell_new_lemma(self, lemma: str) -> str | None:
        if self._is_english:
            return _load_lemma_spellings().get(to_american(lemma)) or spell_by_rule(lemma)
        return self._transducer.convert(remove_stress(lemma)) if self._transducer else None

    @cached_property
    def _transducer(self) -> Transducer | None:
        words = list(self._lemma_spellings.items())
        words += [(form, spelling) for (_, form), spelling in self._form_spellings.items()]
        examples = [(remove_stress(word), spelling.lower()) for word, spelling in words]
        return Transducer(examples) if len(examples) >= MIN_EXAMPLE_COUNT else None


@cache
def _load_lemma_spellings() -> dict[str, str]:
    """Return the spelling of each lemma of the open lexicon. Of homophones, the most frequent is kept."""
    columns = read_open_lexicon().sort_by("frequency").to_pydict()
    return dict(zip(columns["lemma"], columns["spelling"], strict=True))


@cache
def _load_irregular_spellings() -> dict[tuple[str, str], str]:
    """Return the spelling of each irregular past in the open lexicon, by its verb's spelling and its own sound key."""
    rows = read_open_lexicon().select(["spelling", "form", "form_spelling", "regularity"]).to_pylist()
    return {
        (row["spelling"], compute_sound_key(row["form"])): row["form_spelling"]
        for row in rows
        if row["regularity"] == "irregular"
    }
