"""A word-level tokenizer in which each code point is a token, and each label is one token in angle brackets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import BatchEncoding, PreTrainedTokenizerFast

from hf_pasttense.data.lexicons.snapshot import LEXICON_FILE
from hf_pasttense.errors import UnknownSymbolError
from hf_pasttense.learners.neural.models.configuration import (
    END_TOKEN_ID,
    PAD_TOKEN_ID,
    START_TOKEN_ID,
    UNKNOWN_TOKEN_ID,
)
from hf_pasttense.morphology.pairs import Stem, split_tags

SPECIAL_TOKENS = {
    "<pad>": PAD_TOKEN_ID,
    "<s>": START_TOKEN_ID,
    "</s>": END_TOKEN_ID,
    "<unk>": UNKNOWN_TOKEN_ID,
}
TOKEN = r"<[^<>]+>|[\s\S]"
ESCAPED_BRACKETS = {"<": "&lt;", ">": "&gt;"}


def format_label_token(kind: str, label: str) -> str:
    """Return the token of `label`, such as `<verb_class:t>`, which cannot be confused with the phoneme t."""
    for bracket, escaped in ESCAPED_BRACKETS.items():
        label = label.replace(bracket, escaped)
    return f"<{kind}:{label}>"


def parse_label_token(token: str) -> str:
    """Return the label that `format_label_token` wrote as `token`."""
    label = token[1:-1].partition(":")[2]
    for bracket, escaped in ESCAPED_BRACKETS.items():
        label = label.replace(escaped, bracket)
    return label


class PastTenseTokenizer(PreTrainedTokenizerFast):
    """A source is `<s> features stem </s>`, and a target (`text_target`) is `labels form </s>`."""

    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012
    # Named here, the lexicon is fetched with the tokenizer, from the same revision and with the same token.
    vocab_files_names = PreTrainedTokenizerFast.vocab_files_names | {"lexicon_file": LEXICON_FILE}

    @classmethod
    def build(cls, words: Iterable[str], labels: Mapping[str, Sequence[str]]) -> "PastTenseTokenizer":
        """Return a tokenizer for the symbols of `words`, and for the `labels` of each kind."""
        label_tokens = [format_label_token(kind, label) for kind, names in labels.items() for label in names]
        tokens = [*SPECIAL_TOKENS, *label_tokens, *sorted(set("".join(words)))]
        backend = Tokenizer(models.WordLevel({token: index for index, token in enumerate(tokens)}, "<unk>"))
        backend.normalizer = normalizers.NFC()
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(TOKEN), behavior="isolated")
        backend.post_processor = _build_template("<s> $A </s>")
        backend.decoder = decoders.Fuse()
        return cls(tokenizer_object=backend, pad_token="<pad>", bos_token="<s>", eos_token="</s>", unk_token="<unk>")

    @cached_property
    def symbols(self) -> dict[str, int]:
        """The vocabulary without its labels and special tokens."""
        return {token: index for token, index in self.get_vocab().items() if len(token) == 1}

    @cached_property
    def token_ids(self) -> dict[str, int]:
        """The vocabulary, which `get_vocab` would rebuild at each call."""
        return self.get_vocab()

    def encode_symbols(self, word: str) -> list[int]:
        """Return the ids of the symbols of `word`, without parsing labels or rejecting unknown symbols."""
        symbols = self.symbols
        return [symbols.get(symbol, UNKNOWN_TOKEN_ID) for symbol in word]

    def encode_stem(self, stem: Stem) -> list[int]:
        """Return the source ids of `stem`."""
        tags = split_tags(stem.features) if stem.features else ()
        feature_ids = [self.token_ids[format_label_token("feature", tag)] for tag in tags]
        return [START_TOKEN_ID, *feature_ids, *self.encode_symbols(stem.lemma), END_TOKEN_ID]

    def encode_form(self, form: str) -> list[int]:
        """Return the target ids of `form`, without labels."""
        return [*self.encode_symbols(form), END_TOKEN_ID]

    def encode_labels(self, labels: Mapping[str, str]) -> list[int]:
        """Return the target ids of `labels`, which maps each kind to its value."""
        return [self.token_ids[format_label_token(kind, label)] for kind, label in labels.items()]

    def _encode_plus(self, text: Any, *args: Any, **kwargs: Any) -> BatchEncoding:
        self._check_tokens(text)
        return super()._encode_plus(text, *args, **kwargs)

    def _check_tokens(self, text: str | Sequence[Any]) -> None:
        if not isinstance(text, str):
            for part in text:
                self._check_tokens(part)
            return
        for token in re.findall(TOKEN, self.backend_tokenizer.normalizer.normalize_str(text)):
            if token not in self.token_ids:
                raise UnknownSymbolError(token, text)

    def _switch_to_input_mode(self) -> None:
        self.backend_tokenizer.post_processor = _build_template("<s> $A </s>")

    def _switch_to_target_mode(self) -> None:
        self.backend_tokenizer.post_processor = _build_template("$A </s>")


def _build_template(single: str) -> processors.TemplateProcessing:
    return processors.TemplateProcessing(single=single, special_tokens=list(SPECIAL_TOKENS.items()))
