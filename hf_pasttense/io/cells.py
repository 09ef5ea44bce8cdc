"""Step 3 of reading a table: parse a cell as a word, a missing value, a list of variants or a number."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from hf_pasttense.errors import InputError
from hf_pasttense.morphology.notation import check_word, clean_word, is_bracketed

MISSING_FORM = re.compile(r"[-‐‑–—―?_.*∅/ ]*|#.*[#!?]|#N/A|N/A|n/a|<NA>")
# These are also words, so they count as missing only beside a lemma that they cannot be a form of.
AMBIGUOUS_MISSING_FORMS = {"NA", "NULL", "NaN", "None", "nan", "null", "none"}
VARIANT_SEPARATOR = re.compile(r"\s*[/,;]\s*|\s*\|(?!\\)\s*|\s+~\s+|\s+or\s+")
NO_VARIANTS_ADVICE = "If the separator is a sound, add --columns variants=none."
BRACKETED = re.compile(r"/([^/]+)/|\[([^\[\]]+)\]")
# By decimal mark: a number whose thousands are separated by the other mark.
GROUPED_NUMBERS = {
    ".": re.compile(r"[+−-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?%?"),
    ",": re.compile(r"[+−-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?%?"),
}
AMBIGUOUS_NUMBER = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}%?")
NUMBER = re.compile(r"[+−-]?[\d.,]*\d\.?([eE][+-]?\d+)? ?%?")
LITERAL_ERRORS = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
MAX_LISTED_VALUES = 8
MAX_LISTED_LENGTH = 60
INTEGER = re.compile(r"[+−-]?(\d+)%?")


def parse_word(cell: str) -> str:
    """Return the cleaned word in `cell`. Raise InputError if it is empty, too long or has a control character."""
    return check_word(clean_word(cell))


def is_missing(form: str, lemma: str) -> bool:
    """Return True if `form` is blank, or a placeholder such as "-" or "NA" that is no form of `lemma`."""
    if form in AMBIGUOUS_MISSING_FORMS and form != lemma:
        return form.isupper() or lemma[:1].lower() != "n"
    is_placeholder = bool(MISSING_FORM.fullmatch(form)) and form != lemma
    return is_placeholder or (lemma == "NA" and not form.startswith(lemma))


def has_variant_separator(cells: Sequence[str]) -> bool:
    """Return True if any of `cells` may list variants. This is much faster than splitting each cell."""
    return bool(VARIANT_SEPARATOR.search("\0".join(cells))) or "] " in "".join(cells)


def split_variants(cell: str) -> list[str]:
    """Return the words in a `cell` such as spilt/spilled, "knelt, kneeled" or /lɛpt/ ~ /lipt/."""
    if cell[:1] in "/[" and not re.sub(r"[\s,;|~/]|or", "", BRACKETED.sub("", cell)):
        return [match[0] for match in BRACKETED.finditer(cell)]
    variants = VARIANT_SEPARATOR.split(cell[1:-1] if is_bracketed(cell) else cell)
    # A bar is also a vowel in DISC, and a click.
    is_bar_a_segment = "|" in cell and " |" not in cell and not _have_same_initial(variants)
    return variants if len(variants) > 1 and all(variants) and not is_bar_a_segment else [cell]


def parse_literal(cell: str) -> object:
    """Return the list or the mapping that `cell` holds in JSON or Python syntax, or else None."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith(("[", "{")) else ():
        with suppress(*LITERAL_ERRORS), warnings.catch_warnings(action="ignore"):
            return parse(cell)
    return None


def parse_list(cell: str) -> list[str] | None:
    """Return the elements of a `cell` such as ["a", "b"], or None if it is no list."""
    elements = parse_literal(cell)
    if not isinstance(elements, list):
        return None
    return ["" if element is None else str(element).strip() for element in elements]


def split_list(cell: str) -> list[str]:
    """Return the elements of a `cell` such as ["a", "b"], "a; b" or a|b. A blank has none."""
    elements = parse_list(cell)
    if elements is not None or not cell:
        return elements or []
    for separator in ("; ", "|"):  # the first is how a JSON file's arrays are formatted
        if separator in cell:
            return list(map(str.strip, cell.split(separator)))
    return split_variants(cell)


def split_variant_pairs(lemma: str, form: str) -> list[tuple[str, str]]:
    """Return a (lemma, form) tuple for each variant in the cells `lemma` and `form`."""
    lemmas, forms = split_variants(lemma), split_variants(form)
    if len(forms) == 1:
        return [(lemma, form)]
    if len(lemmas) > 1:  # either plough/plow, or the separator is a symbol of the language
        are_parallel = len(lemmas) == len(forms) and _have_same_initial(lemmas)
        return list(zip(lemmas, forms, strict=True)) if are_parallel else [(lemma, form)]
    for variant in forms:
        if variant.startswith("-") or 2 * len(variant) < len(lemma):
            raise InputError(
                f"{form!r} seems to give variants, but {variant!r} is no whole word. Write each form out. "
                f"{NO_VARIANTS_ADVICE}"
            )
    if re.search(r"\S;\S", form) and not _have_same_initial(forms):
        raise InputError(
            f"the ';' in {form!r} is ambiguous. Between variants, put a space after it. {NO_VARIANTS_ADVICE}"
        )
    return [(lemma, variant) for variant in forms]


def _have_same_initial(words: Iterable[str]) -> bool:
    return len({word[:1] for word in words}) == 1


def format_values(values: Sequence[str], limit: int = MAX_LISTED_VALUES) -> str:
    """Return the first `limit` of `values`, quoted and shortened, for a message."""
    listed = ", ".join(repr(value[:MAX_LISTED_LENGTH]) for value in values[:limit])
    return listed + (f" and {len(values) - limit:,} more" if len(values) > limit else "")


def is_number(cell: str) -> bool:
    """Return True if `cell` is written as a number, with either decimal mark."""
    return bool(NUMBER.fullmatch(cell))


def parse_number(text: str, decimal_mark: str | None = None) -> float:
    """Parse `text`, returning NaN for a blank. Only a value such as 1,200 needs its column's `decimal_mark`."""
    if text.upper() in ("", "NA", "N/A", "NAN"):
        return math.nan
    if not AMBIGUOUS_NUMBER.fullmatch(text):
        decimal_mark = _find_decimal_mark(text) or "."
    elif decimal_mark is None:
        integer = re.sub("[.,]", "", text)
        decimal = re.sub(r"[.,](\d{3})", r".\g<1>0", text)
        raise InputError(
            f"{text!r} is ambiguous: the column does not show whether the mark separates thousands or decimals. "
            f"Write it as {integer} or as {decimal}, and the column's other values likewise."
        )
    is_grouped = GROUPED_NUMBERS[decimal_mark].fullmatch(text)
    digits = text.replace("," if decimal_mark == "." else ".", "") if is_grouped else text
    try:
        number = float(digits.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.inf
    if not math.isfinite(number):
        raise InputError(f"{text!r} is not a number.")
    return number / 100 if text.endswith("%") else number


def create_number_parser(cells: Iterable[str]) -> Callable[[str], float]:
    """Return a parser for the `cells` of one column, with the decimal mark that the whole column implies."""
    values = set(cells)
    ambiguous = set(filter(AMBIGUOUS_NUMBER.fullmatch, values))
    marks = set(filter(None, map(_find_decimal_mark, values - ambiguous))) if ambiguous else set()
    if not marks and _has_decimal_points(ambiguous, values):
        marks = {"."}
    decimal_mark = marks.pop() if len(marks) == 1 else None
    return lambda text: parse_number(text, decimal_mark)


def _find_decimal_mark(text: str) -> str | None:
    """Return the decimal mark that an unambiguous number has, or that its thousands separators imply."""
    implied = (mark for mark, pattern in GROUPED_NUMBERS.items() if pattern.fullmatch(text))
    return next(implied, None) or next((mark for mark in ".," if mark in text and text[-1:] != mark), None)


def _has_decimal_points(ambiguous: set[str], values: set[str]) -> bool:
    """Return True for a column such as 4.333, 5.125, 6, and False for 1.234, 950 or 1.200, 7.

    A writer that pads decimals with zeros pads its integers too.
    """
    integers = [match[1] for match in map(INTEGER.fullmatch, values) if match]
    is_padded = any(value.removesuffix("%").endswith("0") for value in ambiguous)
    suggests_thousands = any(len(digits) >= 3 or (is_padded and int(digits)) for digits in integers)
    return not suggests_thousands and not any("," in value for value in ambiguous)
