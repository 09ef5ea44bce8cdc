"""Reading and writing single files: text, YAML and CSV. Failures become `InputError`."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import webencodings
import yaml

from hf_pasttense.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_YAML_NODE_COUNT = 100_000
FORMULA = re.compile(r"[=@\t\r]|[+-](?!(\d+([.,]\d+)?([eE][+-]?\d+)?|inf)$)")


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def decode_text(content: bytes, path: Path) -> str:
    """Decode the `content` of `path` as UTF-8, or as the encoding that its byte-order mark states."""
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8 (in Excel: CSV UTF-8).") from None
    return text


def read_text(path: Path) -> str:
    """Return the text of `path`, decoded as by `decode_text`."""
    return decode_text(read_bytes(path), path)


def read_yaml(path: Path) -> dict[str, object]:
    """Return the top-level mapping of the YAML file at `path`, with string keys."""
    text = read_text(path)
    try:
        if _count_nodes(yaml.compose(text, yaml.SafeLoader), {}) > MAX_YAML_NODE_COUNT:
            raise InputError(
                f"{path} has more than {MAX_YAML_NODE_COUNT:,} values with its aliases expanded, which is the limit."
            )
        settings = yaml.load(text, _YamlLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} should hold lines of the form 'key: value'.")
    return {str(key): value for key, value in settings.items()}


class _YamlLoader(yaml.SafeLoader):
    """Keeps the duration 4:00:00 and the language code "no" as strings. YAML 1.1 parses them as 14400 and false."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        is_text = kind is yaml.ScalarNode and (value == "no" or ":" in value)
        return self.DEFAULT_SCALAR_TAG if is_text else super().resolve(kind, value, implicit)


def _count_nodes(node: yaml.Node | None, count_by_id: dict[int, int]) -> int:
    """Return the size of the tree under `node` with aliases expanded. `count_by_id` memoizes the subtrees."""
    if id(node) not in count_by_id:
        children = node.value if isinstance(node, yaml.CollectionNode) else []
        if isinstance(node, yaml.MappingNode):
            children = [child for key_and_value in children for child in key_and_value]
        count_by_id[id(node)] = 1 + sum(_count_nodes(child, count_by_id) for child in children)
    return count_by_id[id(node)]


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError to an InputError that names the failed file, or `path` if the error names none."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or path}: {error.strerror or error}.") from None


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` with `text`, so that an interruption leaves either the old or the complete new content."""
    partial_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial_path.write_text(text, encoding="utf-8", newline="")
        partial_path.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            partial_path.unlink()


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `header` and `rows` to `file`, with an apostrophe before text that a spreadsheet would run as a formula."""
    csv.writer(file, lineterminator="\n").writerows(list(map(_escape_formula, row)) for row in (header, *rows))


def save_table(path: Path, table: "pd.DataFrame") -> None:
    """Write `table` to `path` atomically, escaped as by `write_csv`."""
    columns = []
    for _, column in table.items():  # each distinct value is formatted once, because a million trials have few
        if column.dtype == object:
            column = column.map(str, na_action="ignore")
        codes, values = column.factorize()
        texts = [str(_escape_formula(value)) for value in values.tolist()] + [""]  # a missing value has the code -1
        columns.append(map(texts.__getitem__, codes.tolist()))
    buffer = io.StringIO()
    write_csv(buffer, list(table.columns), ())
    csv.writer(buffer, lineterminator="\n").writerows(zip(*columns, strict=True))
    write_atomically(path, "\ufeff" + buffer.getvalue())  # without the byte-order mark, Excel decodes IPA wrongly


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `write_csv` put before `cell`, if any."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell
