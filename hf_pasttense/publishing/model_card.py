"""The README of a run, for its directory or for the Hub."""

from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCardData

from hf_pasttense.data.lexicons.export import format_code_block
from hf_pasttense.data.lexicons.named_sources import LEXICON_NAMES, OPEN_SOURCES, UNLICENSED_SOURCES
from hf_pasttense.data.lexicons.open_lexicon import read_license_notice
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.learners import LEARNER_FILE_PATTERN
from hf_pasttense.reporting.summary import format_summary
from hf_pasttense.runs.record import RunRecord

CARD_TEMPLATE = """\
---
{metadata}
---

# A model of inflection

{learner} set up with hf-pasttense. It is a model of learning, for comparison with people, and no
dictionary: it gets many irregular words wrong that it has not seen.

## Use

```python
{example}
```

## RunRecord

{results}

## Data

{licence}

## Training

{training}
"""
TRANSFORMERS_EXAMPLE = """\
from transformers import pipeline

inflect = pipeline("past-tense", model={model!r}, trust_remote_code=True)
print(inflect({word!r}))"""
PACKAGE_EXAMPLE = """\
import hf_pasttense

print(hf_pasttense.inflect({model!r}, [{word!r}]{learner}))"""
EXAMPLE_WORDS = ("splɪŋ", "Spling", "spling", "blik")


def build_model_card(
    results: RunRecord,
    snapshot: LexiconSnapshot,
    repo: str | None = None,
    license: str | None = None,
    is_open: bool = False,
) -> str:
    """Return the Markdown card of a run. `repo` and `license` are set for an upload; `is_open` for an open lexicon."""
    learner = results.learner
    example_template = TRANSFORMERS_EXAMPLE if repo and learner.library == "transformers" else PACKAGE_EXAMPLE
    example = example_template.format(
        model=repo or "path/to/this/directory",
        word=_choose_example_word(snapshot),
        learner=f", learner={learner.name!r}" if LEARNER_FILE_PATTERN.fullmatch(learner.name) else "",
    )
    training = results.model_dump(include={"data", "seed", "precision", "dev", "recipe", "versions"})
    return CARD_TEMPLATE.format(
        metadata=_build_metadata(results, snapshot, repo, license).to_yaml(),
        # A user's description is quoted, so that it is not rendered as Markdown.
        learner=format_code_block(learner.description) + "\n\nIt was" if learner.sha256 else f"{learner.description},",
        example=example,
        results=format_code_block(format_summary(results)),
        licence=_describe_lexicon(results.data.name, snapshot.has_words, is_open),
        training=format_code_block(
            yaml.safe_dump(_shorten_absolute_paths(training), sort_keys=False, allow_unicode=True)
        ),
    )


def _shorten_absolute_paths(value: Any) -> Any:
    """Replace each absolute path in the nested `value` with its last component."""
    if isinstance(value, dict):
        return {key: _shorten_absolute_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shorten_absolute_paths, value))
    return f"…/{Path(value).name}" if isinstance(value, str) and Path(value).is_absolute() else value


def _build_metadata(
    results: RunRecord, snapshot: LexiconSnapshot, repo: str | None, license: str | None
) -> ModelCardData:
    data = results.test_data if results.test_data in LEXICON_NAMES else "custom"
    eval_results = [
        EvalResult("inflection", data, data, "accuracy", value, metric_name=f"accuracy, {group}", dataset_split="test")
        for group, value in results.accuracy.items()
        if value is not None
    ]
    return ModelCardData(
        library_name=results.learner.library,
        language=snapshot.language,
        license=license,
        tags=["morphology", "inflection", "hf-pasttense"],
        model_name=repo or "model",
        eval_results=eval_results,
    )


def _choose_example_word(snapshot: LexiconSnapshot) -> str | dict[str, str]:
    """Return a nonce word in the model's symbols. A word of the lexicon might be private."""
    symbols = snapshot.symbols or EXAMPLE_WORDS[0]
    letters = "".join(filter(str.isalpha, symbols)) or symbols
    word = next((word for word in EXAMPLE_WORDS if set(word) <= set(letters)), letters[-3:])
    features = snapshot.features.bundles[0]
    return {"lemma": f"/{word}/", "features": features} if features else f"/{word}/"


def _describe_lexicon(name: str, has_words: bool, is_open: bool) -> str:
    if is_open:
        name = name if name in OPEN_SOURCES else "open"
        notice = format_code_block(read_license_notice(name))
        return f"The `{name}` lexicon of hf-pasttense, which `lexicon.json` holds.\n\n{notice}"
    if name in UNLICENSED_SOURCES:
        source = f"The lexicon `{name}` of hf-pasttense, whose source states no licence."
    else:
        source = "The lexicon that is named below. Its licence is for its owner to state."
    contents = "`lexicon.json` holds its words." if has_words else "None of its words is included."
    return f"{source} {contents}"
