"""The HTML of the demo: its introduction, and the answers of models and people for one word."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.lexicons.spelling import Speller
from hf_pasttense.demo_app.people import HumanResponses, NonceWord, round_to_percentages
from hf_pasttense.demo_app.reasons import build_reason
from hf_pasttense.demo_app.symbols import explain_symbols
from hf_pasttense.errors import InputError, suppress_notices
from hf_pasttense.reporting.table import ResultTable
from hf_pasttense.runs.inflector import Inflector
from hf_pasttense.runs.word_notes import list_word_notes

FORM_COUNT = 4
TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
WORD_LIST_COLUMNS = ("words", "examples")  # of evidence; their cells list lemmas or "lemma → form"
SCORE_NOTES = {
    "probability": "how often it would give this form, out of 100 tries",
    "confidence": "how reliable its best rule for this form is, from 0 to 1. Confidences need not add up to 1",
    "score": "higher is better. Scores need not add up to 1",
}
TRANSCRIPTION = re.compile(r"/(\S+)/")


class AnswerRenderer:
    """Renders the forms and evidence of `models` for a word, beside the human responses in `experiments`."""

    def __init__(self, models: Mapping[str, Inflector], experiments: Sequence[Experiment]) -> None:
        self.models = models
        self.snapshot = next(iter(models.values())).snapshot
        self._spellers = {name: Speller(model.snapshot) for name, model in models.items()}
        self._speller = next(iter(self._spellers.values()))
        self._people = [HumanResponses(experiment, self._speller) for experiment in experiments]
        # Load the dictionaries and the training words' states now, so that the first request is not slow.
        for word in ("wugz", *self.snapshot.columns["lemma"][:1]):
            self.render_answers(word, self.snapshot.features.bundles[0])

    def list_nonce_words(self) -> dict[str, NonceWord]:
        """Return the stems of all experiments by their labels, in alphabetical order."""
        words = {}
        for people in self._people:
            for word in people.words:
                label = _format_word(word.lemma, word.spelling, self._speller)
                words[f"{label} ({word.features})" if word.features else label] = word
        return dict(sorted(words.items(), key=lambda item: item[0].casefold()))

    def render_introduction(self, unavailable_names: Sequence[str]) -> str:
        """Return the HTML above the form. `unavailable_names` are the experiments that could not be downloaded."""
        return TEMPLATES.get_template("introduction.html").render(
            snapshot=self.snapshot,
            experiment_names=[people.name for people in self._people],
            unavailable_names=unavailable_names,
        )

    def render_answers(self, text: str, features: str = "") -> str:
        """Return the HTML for the word `text`, which each model reads as `inflect` does."""
        text = (text or "").strip()
        if not text:
            return ""
        results = {name: self._explain_word(model, text, features) for name, model in self.models.items()}
        first_result = next(iter(results.values()))
        lemma, bundle = first_result.get("lemma", ""), first_result.get("features", "")
        items = [item for people in self._people for item in people.find_responses(text, lemma, bundle)]
        nonce_spellings = {item["lemma"]: item["spelling"] for item in items}
        cards = {name: self._build_card(name, result, nonce_spellings) for name, result in results.items()}
        errors = {result.get("error") for result in results.values()}
        words = [row["form"] for card in (*items, *cards.values()) for row in card.get("forms", ())]
        explanations = [card["reason"].explanation for card in cards.values() if card.get("reason")]
        words += TRANSCRIPTION.findall(" ".join(explanations))
        return TEMPLATES.get_template("answer.html").render(
            text=text,
            lemma=lemma,
            spelling=next(iter(cards.values())).get("spelling"),
            shared_error=errors.pop() if len(errors) == 1 else None,
            cards=cards,
            items=items,
            is_transcribed=self._speller.is_transcribed,
            symbols=explain_symbols([lemma, *words], self.snapshot) if self._speller.is_transcribed else {},
        )

    def _explain_word(self, model: Inflector, text: str, features: str) -> Record:
        try:
            with suppress_notices():
                return model.explain(text, FORM_COUNT, features if model.snapshot.features.tags else "")
        except InputError as error:
            return {"error": str(error)}

    def _build_card(self, name: str, result: Record, nonce_spellings: Mapping[str, str]) -> Record:
        """Return what the page shows of the model `name`, from its `result` of `explain`."""
        learner, speller = self.models[name].learner, self._spellers[name]
        if "error" in result:
            return result | {"description": learner.description}
        lemma = result["lemma"]
        is_spelled = result["pronunciation_source"] != "typed"
        spelling = speller.spell(lemma, spelling=result["input"].lower() if is_spelled else nonce_spellings.get(lemma))
        forms = [row | {"spelling": speller.spell(lemma, row["form"], spelling)} for row in result["forms"]]
        labels = {row["form"]: _format_word(row["form"], row["spelling"], speller) for row in forms}
        tables = [_add_spellings(table, speller, lemma, spelling, labels) for table in result["evidence"]]
        if learner.gives_probabilities:
            score_name = "probability"
        else:
            score_name = "confidence" if any("confidence" in table["columns"] for table in tables[:1]) else "score"
        *percentages, remainder = round_to_percentages([min(row["probability"], 1) for row in forms])
        return {
            "description": learner.description,
            "word": _format_word(lemma, spelling, speller),
            "spelling": spelling,
            "is_transcribed": speller.is_transcribed,
            "notes": list_word_notes(result),
            "forms": [row | {"percentage": value} for row, value in zip(forms, percentages, strict=True)],
            "score_name": score_name,
            "score_note": SCORE_NOTES[score_name],
            "remainder": remainder if learner.gives_probabilities else 0,
            "reason": build_reason(tables, labels[forms[0]["form"]]) if forms else None,
            "tables": [ResultTable(**table) for table in tables],
        }


def _format_word(word: str, spelling: str | None, speller: Speller) -> str:
    """Return "spelling /IPA/", or only `word` if the model of `speller` reads spelling."""
    return f"{spelling or ''} /{word}/".strip() if speller.is_transcribed else word


def _add_spellings(
    table: Record, speller: Speller, lemma: str, spelling: str | None, form_labels: Mapping[str, str]
) -> Record:
    """Return the evidence `table` about `lemma` with spellings in its cells, and `form_labels` as headings."""
    if not speller.is_transcribed:
        return table

    def format_word(stem: str, form: str | None = None) -> str:
        return _format_word(form or stem, speller.spell(stem, form, spelling if stem == lemma else None), speller)

    def format_example(example: str) -> str:
        stem, _, form = example.partition(" → ")
        if " " in stem or stem == "none":  # as in "and 12 more"
            return example
        return f"{format_word(stem)} → {format_word(stem, form)}" if form else format_word(stem)

    def format_cell(column: str, cell: object, stem: str) -> object:
        if not isinstance(cell, str) or not cell:
            return cell
        if column == "lemma":
            return format_word(cell)
        if column == "form":
            return ", ".join(format_word(stem, form) for form in cell.split(", "))
        return ", ".join(map(format_example, cell.split(", "))) if column in WORD_LIST_COLUMNS else cell

    rows = []
    for row in table["rows"]:
        cells = list(zip(table["columns"], row, strict=True))
        rows.append([format_cell(column, cell, dict(cells).get("lemma", lemma)) for column, cell in cells])
    return table | {"columns": [form_labels.get(column, column) for column in table["columns"]], "rows": rows}
