"""Step 1 of reading a table: from a file, a Hub dataset or an in-memory table to rows of text.

The libraries for binary formats and the Hub are imported on use, so that reading plain text starts quickly.
"""

import bz2
import csv
import gzip
import io
import json
import lzma
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from hf_pasttense.errors import InputError
from hf_pasttense.io.statistics_files import read_r_frame, read_spss_frame
from hf_pasttense.io.text import decode_text, read_bytes

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict
    from pandas import DataFrame

FilePath: TypeAlias = str | PathLike[str]
Source: TypeAlias = Union[FilePath, "Dataset", "DatasetDict", "DataFrame"]
NumberedRows: TypeAlias = list[tuple[int, list[str]]]  # (line, cells); line 0 is a header that stands on no line

MAX_ROW_COUNT = 1_000_000
MAX_DECOMPRESSED_SIZE = 512 * 2**20
MAX_CELL_LENGTH = 2**24  # experiment software stores recordings and mouse traces in cells
MAX_HEADER_LINE = 50
FILE_HEADING = "source_file"
DELIMITERS = "\t,;"  # in order of preference
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
FILE_SUFFIX = re.compile(
    r"\.(csv|tsv|txt|xlsx?|ods|parquet|jsonl?|rds|rda|rdata|z?sav|gz|train|dev|test|trn|tst|ya?ml)$", re.IGNORECASE
)
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
DECOMPRESSORS: dict[re.Pattern[bytes], Callable[[io.BytesIO], Any]] = {
    re.compile(b"\x1f\x8b"): gzip.open,
    re.compile(rb"BZh\d1AY&SY"): bz2.open,
    re.compile(b"\xfd7zXZ"): lzma.open,
}
JSON_START = re.compile(rb'\s*\[?\s*\{\s*"')
JSON_SEPARATOR = re.compile(r"[\s\ufeff]*")
MAX_HUB_MESSAGE_LENGTH = 400  # the Hub states the cause after the first line of an error
LEXICON_CONFIG = "lexicon"  # the config of an exported dataset that has every row


def is_hub_id(name: object) -> bool:
    """Return True if `name` has the form owner/name, has no data file's suffix, and `owner` is no local path."""
    if not isinstance(name, str) or not HUB_ID.fullmatch(name):
        return False
    return not Path(name).parent.exists() and not FILE_SUFFIX.search(name)


def get_source_name(source: Source) -> str:
    """Return the name of `source` in results. It omits directories, because results are shared."""
    if is_hub_id(source):
        return str(source)
    return Path(source).name if isinstance(source, str | PathLike) else "dataset"


@contextmanager
def translate_hub_errors(prefix: str) -> Iterator[None]:
    """Convert a failure of the Hub or its HTTP client to an InputError whose message starts with `prefix`."""
    from huggingface_hub.errors import HfHubHTTPError

    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, HfHubHTTPError.__bases__[0]) as error:  # type: ignore[misc]  # the client's base error
        reason = getattr(error, "server_message", None) or " ".join(str(error).split())[:MAX_HUB_MESSAGE_LENGTH]
        raise InputError(f"{prefix}: {reason or type(error).__name__}") from error


def read_rows(source: Source, is_header: Callable[[list[str]], bool] = bool) -> NumberedRows:
    """Return the non-blank rows of `source`. A text file's delimiter is one under which `is_header` accepts a row."""
    if is_hub_id(source):
        rows = _convert_dataset(_load_hub_dataset(str(source)))
    elif hasattr(source, "itertuples"):
        rows = _convert_data_frame(source)
    elif not isinstance(source, str | PathLike):
        rows = _convert_dataset(source)
    else:
        rows = _read_file(Path(source), is_header)
    check_row_count(get_source_name(source), len(rows) - MAX_HEADER_LINE)
    return [row for row in rows if row[1] and (row[1][0].strip() or "".join(row[1]).strip())]


def read_directory_rows(directory: Path, is_header: Callable[[list[str]], bool]) -> NumberedRows:
    """Return the rows of the data files in `directory`, aligned by their first rows, with a FILE_HEADING column."""
    try:
        paths = [path for path in sorted(directory.iterdir()) if path.suffix.lower() in (".csv", ".tsv", ".json")]
    except OSError as error:
        raise InputError(f"Cannot read {directory}: {error.strerror}.") from None
    paths = [path for path in paths if not path.name.startswith(".")]
    if len({path.suffix.lower() for path in paths}) != 1:
        raise InputError(f"{directory} must hold data files of exactly one type: .csv, .tsv or .json.")
    records: list[dict[str, Any]] = []
    for path in paths:
        rows = read_rows(path, is_header)  # a participant who left at once has an empty file
        for line, cells in rows[1:]:
            if any(cells[len(rows[0][1]) :]):
                raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(rows[0][1])}.")
            records.append({FILE_HEADING: path.name, **dict(zip(rows[0][1], cells, strict=False))})
        check_row_count(directory, len(records))
    return _convert_records(records) if records else []


def _read_file(path: Path, is_header: Callable[[list[str]], bool]) -> NumberedRows:
    content = _decompress(read_bytes(path), path)
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path).suffix.lower()
    if suffix not in READER_BY_SUFFIX and JSON_START.match(content):  # JATOS writes JSON to .txt files
        suffix = ".json"
    if suffix not in READER_BY_SUFFIX:
        return _read_delimited(decode_text(content, path), path, is_header)
    try:
        return READER_BY_SUFFIX[suffix](content, path)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as {suffix[1:]}: {error}") from None


def _decompress(content: bytes, path: Path) -> bytes:
    """Decompress `content` if it has the signature of gzip, bzip2 or xz, as R's files do."""
    for _ in range(2):  # a compressed R file may have been compressed again
        if open_stream := _find_decompressor(content):
            try:
                content = open_stream(io.BytesIO(content)).read(MAX_DECOMPRESSED_SIZE + 1)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise InputError(f"Cannot decompress {path}: {error}.") from None
            if len(content) > MAX_DECOMPRESSED_SIZE:
                raise InputError(f"{path} decompresses to more than {MAX_DECOMPRESSED_SIZE:,} bytes, the limit.")
    if _find_decompressor(content):
        raise InputError(f"{path} is compressed more than twice. Decompress it first.")
    return content


def _find_decompressor(content: bytes) -> Callable[[io.BytesIO], Any] | None:
    return next((open_stream for signature, open_stream in DECOMPRESSORS.items() if signature.match(content)), None)


def _read_delimited(text: str, path: Path, is_header: Callable[[list[str]], bool]) -> NumberedRows:
    text = text.replace("\n\ufeff", "\n")  # concatenated files each start with a byte-order mark
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    check_row_count(path, text.count("\n") - MAX_HEADER_LINE)
    delimiter = _find_delimiter(text[:100_000].splitlines()[:MAX_HEADER_LINE], is_header)
    try:
        rows = _parse_csv(text, delimiter)
        if delimiter != "\t" or '"' not in text or not any("\t" in cell for _, cells in rows for cell in cells):
            return rows
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(f"{path}, {error}. Is a quotation mark left open?") from None
    # In TSV, a quotation mark that encloses no cell is a symbol, such as SAMPA's stress mark.
    try:
        return _parse_csv(text, delimiter, quoting=csv.QUOTE_NONE)
    except csv.Error as error:
        raise InputError(f"{path}, {error}.") from None


def _find_delimiter(lines: list[str], is_header: Callable[[list[str]], bool]) -> str:
    """Return the delimiter that occurs in the most `lines`, unless only a less frequent one yields a header."""
    delimiters = sorted(DELIMITERS, key=lambda delimiter: sum(delimiter not in line for line in lines))
    for delimiter in delimiters:
        if any(map(is_header, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))):
            return delimiter
    return delimiters[0]


def _parse_csv(text: str, delimiter: str, **dialect: Any) -> NumberedRows:
    file = io.StringIO(text, newline=None)
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True, **dialect)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise csv.Error(f"line {reader.line_num}: {error}") from None


def _read_spreadsheet(content: bytes, path: Path) -> NumberedRows:
    import python_calamine

    try:
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        rows = workbook.get_sheet_by_index(0).to_python(skip_empty_area=False)
    except python_calamine.CalamineError as error:
        raise ValueError(f"{error}. Open it in a spreadsheet program and save it again.") from None
    return list(enumerate(map(_format_cells, rows), start=1))


def _read_parquet(content: bytes, path: Path) -> NumberedRows:
    from datasets import Dataset
    from pyarrow import BufferReader, parquet

    file = parquet.ParquetFile(BufferReader(content))
    check_row_count(path, file.metadata.num_rows)
    return _convert_dataset(Dataset(file.read(), fingerprint="unused"))


def _read_json(content: bytes, path: Path) -> NumberedRows:
    """Read a sequence of objects, as in JSON Lines, or of arrays of objects, such as one for each participant."""
    text = decode_text(content, path)
    decoder = json.JSONDecoder()
    records: list[dict[str, Any]] = []
    index = 0
    while (index := JSON_SEPARATOR.match(text, index).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, index = decoder.raw_decode(text, index)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not a JSON object. {error.msg}.") from None
        records += _flatten_records(value)
        check_row_count(path, len(records))
    return _convert_records(records)


def _flatten_records(value: object) -> Iterator[dict[str, Any]]:
    """Yield the objects in nested arrays. An object with one array of objects gives its other fields to each."""
    if isinstance(value, list):
        for element in value:
            yield from _flatten_records(element)
    elif not isinstance(value, dict):
        raise ValueError("it should be a list of objects, one for each row.")
    elif key := next((key for key in ("trials", "data") if _is_record_list(value.get(key))), None):
        shared_fields = {name: field for name, field in value.items() if name != key}
        yield from (shared_fields | record for record in value[key])
    else:
        yield value


def _is_record_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(element, dict) for element in value)


def _read_r(content: bytes, path: Path) -> NumberedRows:
    return _convert_data_frame(read_r_frame(content), path)


def _read_spss(content: bytes, path: Path) -> NumberedRows:
    return _convert_data_frame(read_spss_frame(content, MAX_ROW_COUNT + 1), path)


READER_BY_SUFFIX = dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_spreadsheet)
READER_BY_SUFFIX |= {".parquet": _read_parquet, ".jsonl": _read_json, ".json": _read_json}
READER_BY_SUFFIX |= {".rds": _read_r, ".rda": _read_r, ".rdata": _read_r, ".sav": _read_spss, ".zsav": _read_spss}


def _load_hub_dataset(name: str) -> "Dataset | DatasetDict":
    import datasets
    from huggingface_hub import HfApi

    with translate_hub_errors(f"{name} is no file here, and cannot be fetched from the Hub"):
        # Offline, this call fails, whereas `datasets` would fall back to an arbitrary cached config.
        revision = HfApi().dataset_info(name).sha
        config = LEXICON_CONFIG if LEXICON_CONFIG in datasets.get_dataset_config_names(name, revision) else None
        splits = datasets.load_dataset(name, config, revision=revision)
    return splits if len(splits) > 1 else next(iter(splits.values()))


def _convert_data_frame(frame: Any, name: object = "The table") -> NumberedRows:
    check_row_count(name, len(frame))
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return list(enumerate(map(_format_cells, [frame.columns, *rows])))


def _convert_dataset(source: Any) -> NumberedRows:
    """`source` is a Dataset, or a DatasetDict, whose keys become a `split` column."""
    if isinstance(source, Mapping) and list(source) == ["train"]:  # how `datasets` loads data that has no splits
        source = source["train"]
    dataset_by_split = source if isinstance(source, Mapping) else {None: source}
    records = []
    for split, dataset in dataset_by_split.items():
        check_row_count("The dataset", len(dataset))
        columns = dataset.to_dict()
        if split:
            columns["split"] = [split] * len(dataset)
        for name, feature in dataset.features.items():
            if labels := getattr(feature, "names", None):  # a ClassLabel
                columns[name] = list(map(dict(enumerate(labels)).get, columns[name]))
        records += [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return _convert_records(records)


def _convert_records(records: list[dict[str, Any]]) -> NumberedRows:
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = (_format_cells(map(record.get, header)) for record in records)
    return [(0, header), *enumerate(rows, start=1)]


def _format_cells(cells: Iterable[object]) -> list[str]:
    return [cell if isinstance(cell, str) else _format_cell(cell) for cell in cells]


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        if math.isnan(cell):
            return ""
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else str(cell)
    if getattr(cell, "ndim", 0):  # an array in a data frame's list column
        return _format_cell(cell.tolist())  # type: ignore[attr-defined]
    if isinstance(cell, dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, list | tuple):  # the variants of a form, its tags, or a trial's options
        elements = _format_cells(cell)
        is_ambiguous = len(elements) > 1 and any("; " in element for element in elements)
        return json.dumps(elements, ensure_ascii=False) if is_ambiguous else "; ".join(elements)
    if isinstance(cell, bool):  # a spreadsheet converts the verb "true" to a boolean
        return str(cell).lower()
    return "" if cell is None else str(cell)


def check_row_count(name: object, row_count: int) -> None:
    """Raise InputError if the table `name` has more than MAX_ROW_COUNT rows."""
    if row_count > MAX_ROW_COUNT:
        raise InputError(f"{name} has more than {MAX_ROW_COUNT:,} rows, which is the limit.")
