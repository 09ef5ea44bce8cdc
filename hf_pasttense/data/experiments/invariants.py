"""Checks on an experiment's table. Each error names the values and a flag that resolves it."""

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress, filterfalse

from hf_pasttense.data.experiments.experiment import PRODUCTION, RATING
from hf_pasttense.errors import InputError
from hf_pasttense.io.cells import format_values, is_missing, is_number
from hf_pasttense.io.tables import Table

MIN_STEM_COUNT = 3  # that share an answer, for it to be no form of theirs
MIN_NONWORD_SHARE = 0.2  # of the answers, from which non-words are no slips of single participants
MAX_LISTED_CODES = 12
MISSING_CODE = re.compile(r"-[1-9]|-?(9+[789]?|66+|77+|88+)")
LOG_ENTRY = re.compile(r"""[{\[]["'].*|.*\.(mp3|wav|ogg|mp4|png|jpe?g)""", re.DOTALL)
SUMMARY_NAMES = ("mean", "average", "median", "total", "sum", "mittelwert")
MAX_OUTLIER_COUNT = 3  # distinct values at each end of a scale
MIN_OUTLIER_DISTANCE = 5  # in multiples of the range of the other ratings
MIN_SCALE_SAMPLE_SIZE = 50  # ratings, from which an unused point of a scale is evidence
MAX_LIKERT_POINT = 7


def suggest_exclusion(table: Table, role: str, is_excluded: Sequence[bool]) -> str:
    """Return a flag that excludes the rows for which `is_excluded` is True, because of their cell of `role`."""
    responses = table.get_column(role)
    is_kept = [bool(response) and not excluded for response, excluded in zip(responses, is_excluded, strict=True)]
    for position in sorted([*table.other_positions, *table.positions.get("task", ())], key=table.header.__getitem__):
        cells = table.get_cells(position)
        kept_values = set(compress(cells, is_kept))
        if len(kept_values) == 1 and all(kept_values) and kept_values.isdisjoint(compress(cells, is_excluded)):
            return f"--where {shlex.quote(f'{table.header[position]}={kept_values.pop()}')}"
    codes = sorted(set(compress(responses, is_excluded)))
    return f"--missing={shlex.quote(','.join(codes[:MAX_LISTED_CODES]))}"


def check_answers(table: Table) -> Table:
    """Raise InputError if the responses mix typed forms with events or codes. Add a notice for a few non-words."""
    lemmas, answers = table.get_column("lemma"), table.get_column("response")
    if "task" in table:
        answers = [
            "" if task.lower() == RATING else cell for task, cell in zip(table.get_column("task"), answers, strict=True)
        ]
    pair_counts = Counter(zip(lemmas, answers, strict=True))
    pair_counts = Counter({pair: count for pair, count in pair_counts.items() if not is_missing(pair[1], pair[0])})
    stem_counts = Counter(answer for _, answer in pair_counts)
    stem_count = len({lemma for lemma, _ in pair_counts})
    shared = {answer for answer, count in stem_counts.items() if count >= max(MIN_STEM_COUNT, stem_count / 2)}
    nonwords = shared | {answer for answer in stem_counts if is_number(answer) or LOG_ENTRY.fullmatch(answer)}
    nonword_count = sum(count for (_, answer), count in pair_counts.items() if answer in nonwords)
    if not nonwords:
        return table

    values = sorted(nonwords, key=lambda answer: (-stem_counts[answer], answer))
    problem = f"{table.name}: the column {table.header[table.positions['response'][0]]!r} has"
    if nonword_count == pair_counts.total():
        raise InputError(
            f"{problem} {format_values(values)}, which are no forms of the stems. For a rating, name the rated form "
            f"with {table.flag} form=HEADING. For a choice, name the options with {table.flag} "
            f"options=HEADING+HEADING. For typed forms, name their column with {table.flag} response=HEADING. "
            "An ending alone is not enough."
        )
    is_nonword = [answer in nonwords for answer in answers]
    codes = {answer for answer in nonwords if len(answer) > 1 and MISSING_CODE.fullmatch(answer)}
    codes |= set(filter(LOG_ENTRY.fullmatch, nonwords))
    if nonword_count < MIN_NONWORD_SHARE * pair_counts.total() and not _has_extra_rows(table, answers, shared):
        if not codes:
            flag = suggest_exclusion(table, "response", is_nonword)
            return table.add_notice(f"{format_values(values)} count as answers. To leave them out, add {flag}.")
        values, is_nonword = sorted(codes), [answer in codes for answer in answers]
    flag = suggest_exclusion(table, "response", is_nonword)
    raise InputError(
        f"{problem} {format_values(values)}, which are no forms of the stems, in {sum(is_nonword):,} rows, first in "
        f"line {table.lines[is_nonword.index(True)]}. To leave them out, add {flag}."
    )


def _has_extra_rows(table: Table, answers: list[str], nonwords: set[str]) -> bool:
    """Return True if most rows with one of `nonwords` accompany another answer of that participant to that stem."""
    if not nonwords or "participant" not in table:
        return False
    trials = list(zip(list_trial_keys(table), answers, strict=True))
    answered_keys = {key for key, answer in trials if answer and answer not in nonwords}
    is_extra = [key in answered_keys for key, answer in trials if answer in nonwords]
    return sum(is_extra) > len(is_extra) / 2


def list_trial_keys(table: Table) -> list[tuple[str, ...]]:
    """Return each row's participant, stem, form and features."""
    return list(zip(*map(table.get_column, ("participant", "lemma", "form")), table.get_features(), strict=True))


def report_repeated_trials(table: Table) -> Table:
    """Add a notice if a column tells apart the rows that the first participant has for each trial."""
    if "participant" not in table or "task" in table or not table.other_positions:
        return table
    participants = table.get_column("participant")
    sample = table.select_rows([index for index, name in enumerate(participants) if name == participants[0]])
    word_positions = [*table.positions["lemma"], *table.positions.get("options", ())]
    word_sets = map(frozenset, zip(*map(sample.get_cells, word_positions), strict=True))
    keys = list(zip(list_trial_keys(sample), word_sets, strict=True))
    key_count = len(set(keys))
    for position in table.other_positions if key_count >= MIN_STEM_COUNT else ():
        cells = sample.get_cells(position)
        values = sorted(set(cells))
        if len(values) > 1 and len(set(zip(keys, cells, strict=True))) == key_count * len(values):
            heading = table.header[position]
            return table.add_notice(
                f"a participant has {len(values)} responses to each trial, with {format_values(values)} in "
                f"{heading!r}, and all count. To keep one, add --where {shlex.quote(f'{heading}={values[-1]}')}."
            )
    return table


def check_row_identity(table: Table) -> None:
    """Raise InputError for a response without a stem, and for a spreadsheet's summary in place of a participant."""
    (position,) = table.positions["lemma"]
    if "" in table.columns[position]:
        line, heading = table.lines[table.columns[position].index("")], table.header[position]
        raise InputError(
            f"{table.name}, line {line}, {heading}: A word is empty. Fill in the stem or, to leave out such rows, add "
            f"--where {shlex.quote(f'{heading}!=')}."
        )
    for position in table.positions.get("participant", ()):
        if names := sorted(name for name in set(table.columns[position]) if name.lower() in SUMMARY_NAMES):
            condition = shlex.quote(f"{table.header[position]}!={','.join(names)}")
            raise InputError(
                f"{table.name}: {format_values(names)} is a summary and no participant. Add --where {condition}."
            )


def check_shares(table: Table) -> None:
    """Raise InputError for a code such as 999 among productions that are shares or percentages."""
    (position,) = table.positions[PRODUCTION]
    values = set(filterfalse(math.isnan, table.parse_numbers(position)))
    codes = {value for value in values if MISSING_CODE.fullmatch(f"{value:g}")}
    maximum = 1 if all(value <= 1 for value in values - codes) else 100
    outliers = ",".join(f"{code:g}" for code in sorted(codes) if code > maximum)
    if outliers and any(value % 1 for value in values):
        raise InputError(
            f"{table.name}: {table.header[position]!r} has {outliers} among values up to {maximum}. If that stands for "
            f"no response, add --missing={outliers}. If it is a value, add --missing=none."
        )


def check_single_element(table: Table, position: int) -> None:
    """Raise InputError if most trials have responses from several values of the column at `position`."""
    elements_by_key = defaultdict(set)
    rows = zip(list_trial_keys(table), table.get_cells(position), table.get_column("response"), strict=True)
    words_by_element = defaultdict(set)
    for key, element, response in rows:
        if response:
            elements_by_key[key].add(element)
            words_by_element[element].add("" if is_number(response) else response)
    conflicts = [elements for elements in elements_by_key.values() if len(elements) > 1]
    if len(conflicts) > len(elements_by_key) / 2:
        heading, elements = table.header[position], sorted(set().union(*conflicts))
        example = max(filter(None, elements), key=lambda element: len(words_by_element[element]))
        raise InputError(
            f"{table.name}: a participant has several responses to one stem, with {format_values(elements)} in "
            f"{heading!r}. Choose one, as in --where {shlex.quote(f'{heading}={example}')}."
        )


def check_ratings(table: Table, check_range: bool) -> None:
    """Raise InputError for ratings that are text or, if `check_range`, far outside the scale of the others."""
    (position,) = table.positions[RATING]
    cells = table.get_cells(position)
    if "task" in table:
        cells = [
            cell if task.lower() == RATING else "" for task, cell in zip(table.get_column("task"), cells, strict=True)
        ]
    counts = Counter(cells)
    problem = f"{table.name}: the ratings in {table.header[position]!r}"
    if texts := sorted(cell for cell in counts if cell and not is_number(cell)):
        is_text = [cell in texts for cell in cells] if len(texts) < len(cells) / 2 else list(map(bool, cells))
        advice = f"If they are points of the scale, list all points from the lowest: {table.flag} 'labels=LOW+…+HIGH'."
        if any(map(is_number, counts)):
            advice = f"To leave them out, add {suggest_exclusion(table, RATING, is_text)}. {advice}"
        line = table.lines[cells.index(texts[0])]
        raise InputError(
            f"{problem} include {format_values(texts)}: {texts[0]!r} is not a number (line {line}). {advice}"
        )

    value_counts = Counter(filterfalse(math.isnan, table.parse_numbers(position)))
    if check_range and (outliers := find_outliers(value_counts)):
        scale = value_counts.keys() - outliers
        codes = [f"{value:.15g}" for value in outliers]
        raise InputError(
            f"{problem} range from {min(scale):g} to {max(scale):g}, except for {' and '.join(codes)} in "
            f"{sum(value_counts[value] for value in outliers):,} rows. If that stands for no response, add "
            f"--missing={','.join(codes)}. If it is a rating, add --missing=none."
        )


def find_outliers(counts: Counter[float]) -> list[float]:
    """Return the ratings in `counts` that are very far from the others, or are far and a usual code such as -99."""
    codes = {value for value in counts if MISSING_CODE.fullmatch(f"{value:g}")}
    scale = sorted(counts.keys() - codes)
    for _ in range(2):  # the upper end, then the lower end
        for size in range(max(len(scale) - MAX_OUTLIER_COUNT, MIN_STEM_COUNT), len(scale)):
            is_far = abs(scale[size] - scale[size - 1]) > MIN_OUTLIER_DISTANCE * abs(scale[size - 1] - scale[0])
            if is_far and sum(map(counts.__getitem__, scale[size:])) < MIN_NONWORD_SHARE * counts.total():
                scale = scale[:size]
                break
        scale.reverse()
    if len(scale) < 2:
        return []
    low, high = scale[0], scale[-1]
    has_full_scale = counts.total() >= MIN_SCALE_SAMPLE_SIZE

    def is_outlier(value: float) -> bool:
        distance = max(low - value, value - high)
        if value not in codes or distance > max(MIN_OUTLIER_DISTANCE * (high - low), MAX_LIKERT_POINT):
            return distance > 0
        if value < 0 <= low:  # a bipolar scale would also have the other negative points
            return (value < -MAX_LIKERT_POINT or (has_full_scale and high > 3)) and sum(
                -MAX_LIKERT_POINT <= code < 0 for code in codes
            ) < 3
        return has_full_scale and (distance > max(high - low, 2) or (value == 9 and high <= MAX_LIKERT_POINT))

    return sorted(filter(is_outlier, counts))
