"""Data frames from the files of R and SPSS. The libraries are imported on use, and neither runs code from a file."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

CODE_SUFFIX = "_code"  # of the column that keeps the numbers behind value labels or an ordered factor


@dataclass(frozen=True)
class _LabelledValue:
    code: object
    label_by_code: Mapping[Any, str]


def read_r_frame(content: bytes) -> "pd.DataFrame":
    """Return the only data frame in the decompressed `content` of an .rds or .rda file, or raise ValueError."""
    import pandas as pd
    import rdata

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "haven_labelled": _convert_haven_vector}
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes such as tbl_df, which fall back to their base
            value = rdata.conversion.convert(rdata.parser.parse_data(content), constructors, default_encoding="utf-8")
    except Exception as error:  # the parser has no exception type of its own
        raise ValueError(f"it is damaged or holds an unsupported object ({error!r}). Use write.csv() in R.") from None
    objects = value if isinstance(value, dict) else {"": value}
    frames = {str(name): frame for name, frame in objects.items() if isinstance(frame, pd.DataFrame)}
    if len(frames) != 1:
        names = f" ({', '.join(frames)})" if frames else ""
        raise ValueError(f"it holds {len(frames)} data frames{names}. Save exactly one with saveRDS().")
    (frame,) = frames.values()
    for heading, column in list(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            frame[f"{heading}{CODE_SUFFIX}"] = (column.cat.codes + 1).where(column.notna())
        elif len(column) and isinstance(column.iloc[0], _LabelledValue):
            codes = column.map(lambda value: value.code)
            frame = _apply_value_labels(frame, str(heading), codes, column.iloc[0].label_by_code)
    return frame


def _convert_haven_vector(values: Any, attributes: Mapping[str, Any]) -> Any:
    """Convert a vector that R's haven imported from SPSS to _LabelledValue objects, with NaN for a user-missing one."""
    import pandas as pd

    column = pd.Series(values)
    if "na_values" in attributes:
        column = column.mask(column.isin(attributes["na_values"]))
    if "na_range" in attributes:
        column = column.mask(column.between(*attributes["na_range"]))
    labels = attributes["labels"].to_series() if "labels" in attributes else {}
    label_by_code = {code: label for label, code in labels.items()}
    return [_LabelledValue(code, label_by_code) for code in column]


def read_spss_frame(content: bytes, max_row_count: int) -> "pd.DataFrame":
    """Return the first `max_row_count` cases of a .sav file's `content`, with NaN for user-missing values."""
    import pyreadstat

    try:
        frame, metadata = pyreadstat.read_sav(
            io.BytesIO(content), row_limit=max_row_count, disable_datetime_conversion=True
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"{error}. Open it in SPSS and save it again.") from None
    for heading, label_by_code in metadata.variable_value_labels.items():
        frame = _apply_value_labels(frame, heading, frame[heading], label_by_code)
    return frame


def _apply_value_labels(
    frame: "pd.DataFrame", heading: str, codes: "pd.Series", label_by_code: Mapping[Any, str]
) -> "pd.DataFrame":
    """Put the labels of `codes` under `heading` and the codes beside them or, if any lacks a label, only the codes."""
    if not codes.dropna().isin([*label_by_code, ""]).all():
        return frame.assign(**{heading: codes})
    return frame.assign(**{heading: codes.map(label_by_code), f"{heading}{CODE_SUFFIX}": codes})
