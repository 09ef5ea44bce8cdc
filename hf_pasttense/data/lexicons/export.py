"""A lexicon as `datasets` objects: in memory, or in a directory that `datasets.load_dataset` opens."""

import textwrap
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow
from datasets import ClassLabel, Dataset, DatasetDict, DatasetInfo, Features, Value
from huggingface_hub import DatasetCard, DatasetCardData
from pyarrow import parquet

from hf_pasttense.data.lexicons.axes import CONDITIONS
from hf_pasttense.data.lexicons.lexicon import Lexicon, list_label_names, load_lexicon
from hf_pasttense.data.lexicons.named_sources import UNLICENSED_SOURCES
from hf_pasttense.data.lexicons.open_lexicon import OPEN_LICENSE, read_license_notice, read_open_lexicon
from hf_pasttense.data.lexicons.splits import COLUMNS, SPLITS
from hf_pasttense.data.lexicons.training_data import REQUIRED_COLUMNS, select_condition_rows
from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.output_directory import OutputDirectory
from hf_pasttense.io.sources import LEXICON_CONFIG, FilePath, Source

CONFIGS = CONDITIONS | {LEXICON_CONFIG: "every form of every word, once; what `pasttense train --data` reads"}
CARD_TEMPLATE = """\
---
{metadata}
---

# Words and their inflected forms

Exported by hf-pasttense. {splits}

{source}

| Config | Rows | Train | Validation | Test |
|---|---|---|---|---|
{configs}

## Use

```python
from datasets import load_dataset

words = load_dataset({location!r}, "typeirr")
print(words["train"][0])
```

## Licence

{terms}
"""


def load_verbs(
    data: Source = "open",
    condition: str = "typeirr",
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
) -> DatasetDict:
    """Load a lexicon under a frequency condition.

    Args:
        data: A lexicon's name, a file, a Hub dataset or a table in memory.
        condition: "typereg", "typeirr", "typeboth", "tokenboth" or "tokenirr". It does not affect the test split.
        columns: The headings of the columns that are not recognized automatically.
        language: A language code. By default, English is detected.
        notation: "ipa", "spelling", "disc", "arpabet" or "xsampa". By default, IPA and spelling are detected.

    Returns:
        Those of the splits "train", "validation" and "test" that have rows.
    """
    return _build_condition_config(load_lexicon(data, columns=columns, language=language, notation=notation), condition)


def export_data(
    data: Source,
    output_dir: FilePath,
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
) -> Path:
    """Write the four conditions and the whole lexicon as Parquet, with a README that declares them as configs.

    Args:
        data: A lexicon's name, a file, a Hub dataset or a table in memory.
        output_dir: A new or empty directory.
        columns, language, notation: As in `load_verbs`.

    Returns:
        The path of the directory.
    """
    output = OutputDirectory(Path(output_dir), "dataset", [data])
    with output.lock():
        if not output.is_empty:  # an export has no option to overwrite
            raise InputError(f"{output.path} is not an empty directory.")
        lexicon = load_lexicon(data, columns=columns, language=language, notation=notation)
        with output.stage() as staging_directory:
            write_dataset(lexicon, staging_directory)
    return output.path


def write_dataset(
    lexicon: Lexicon,
    directory: Path,
    location: str = "path/to/this/directory",
    license: str | None = None,
    card: DatasetCard | None = None,
) -> None:
    """Write `lexicon` into `directory`, with `card` or with a new card that states its `location` and `license`."""
    configs = {
        condition: _build_condition_config(lexicon, condition)
        for condition in CONDITIONS
        if all(map(lexicon.has_column, REQUIRED_COLUMNS.get(condition, ())))
    }
    configs[LEXICON_CONFIG] = _build_lexicon_config(lexicon)
    attribution = read_open_lexicon(lexicon.name).schema.metadata if lexicon.is_open else {}
    for config, splits in configs.items():
        (directory / config).mkdir(parents=True, exist_ok=True)
        for split, dataset in splits.items():
            table = dataset.data.table.replace_schema_metadata(attribution | dataset.features.arrow_schema.metadata)
            parquet.write_table(table, directory / config / f"{split}.parquet", compression="zstd")

    card = card or _build_card(lexicon, configs, location, license)
    card.data["configs"] = [
        {
            "config_name": config,
            "default": config == "typeirr",
            # `datasets` keys its cache by these entries and not by the files, so they must change with the rows.
            "description": f"sha256 {lexicon.sha256}",
            "data_files": [{"split": split, "path": f"{config}/{split}.parquet"} for split in splits],
        }
        for config, splits in configs.items()
    ]
    card.save(directory / "README.md")


def format_code_block(text: str) -> str:
    """Return `text` as a Markdown code block: indented rather than fenced, so that no user's text can end it."""
    return textwrap.indent(text.rstrip(), "    ")


def _build_condition_config(lexicon: Lexicon, condition: str) -> DatasetDict:
    splits = {split: select_condition_rows(lexicon, condition, split) for split in ("train", "validation")}
    return _to_dataset_dict(splits | {"test": lexicon.split("test")}, lexicon)


def _build_lexicon_config(lexicon: Lexicon) -> DatasetDict:
    """Return every row, with the tags that all words share restored, so that it is read as the user's file was."""
    bundles = lexicon.verbs["features"].map(lambda bundle: ";".join(filter(None, [*lexicon.features.constant, bundle])))
    lexicon = replace(lexicon, verbs=lexicon.verbs.assign(features=bundles))
    return _to_dataset_dict({split: lexicon.split(split) for split in SPLITS}, lexicon)


def _to_dataset_dict(splits: dict[str, pd.DataFrame], lexicon: Lexicon) -> DatasetDict:
    return DatasetDict({split: _to_dataset(rows, lexicon) for split, rows in splits.items() if len(rows)})


def _to_dataset(rows: pd.DataFrame, lexicon: Lexicon) -> Dataset:
    columns = [name for name in rows if name in COLUMNS and name != "split" and lexicon.has_column(name)]
    features = Features({name: Value("int64" if name == "frequency" else "string") for name in columns})
    if "weight" in rows:
        features["weight"] = Value("float64")
    for name in {"regularity", "verb_class"}.intersection(columns):
        features[name] = ClassLabel(names=list_label_names(lexicon, name))
        rows = rows.assign(**{name: pd.Index(features[name].names).get_indexer(rows[name])})
    table = pyarrow.Table.from_pandas(rows[list(features)], features.arrow_schema, preserve_index=False)
    return Dataset(table, DatasetInfo(features=features))


def _build_card(lexicon: Lexicon, configs: dict[str, DatasetDict], location: str, license: str | None) -> DatasetCard:
    if lexicon.is_open:
        license = OPEN_LICENSE
        terms = format_code_block(read_license_notice(lexicon.name))
    elif lexicon.name in UNLICENSED_SOURCES:
        terms = "The source states none. Do not share this directory."
    else:
        terms = format_code_block(license) if license else "Its owner has not stated one."
    metadata = DatasetCardData(
        license=license or "unknown", language=lexicon.language, tags=["morphology", "inflection"]
    )
    table_rows = [
        [f"`{name}`", CONFIGS[name], *(f"{len(splits.get(split, ())):,}" for split in SPLITS)]
        for name, splits in configs.items()
    ]
    has_shared_lemmas = lexicon.verbs.groupby("lemma")["split"].nunique().max() > 1
    text = CARD_TEMPLATE.format(
        metadata=metadata.to_yaml(),
        splits="Splits share lemmas." if has_shared_lemmas else "No lemma is in two splits.",
        source=format_code_block(f"source: {lexicon.name}\nsha256: {lexicon.sha256}"),
        configs="\n".join(f"| {' | '.join(cells)} |" for cells in table_rows),
        location=location,
        terms=terms,
    )
    return DatasetCard(text)
