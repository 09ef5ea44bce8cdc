"""The size and the labels of a model. The defaults are the paper's."""

from dataclasses import field

from transformers import PreTrainedConfig

PAD_TOKEN_ID, START_TOKEN_ID, END_TOKEN_ID, UNKNOWN_TOKEN_ID = range(4)


class PastTenseConfig(PreTrainedConfig):
    """The configuration of the transformer."""

    model_type = "past-tense"

    vocab_size: int = 64
    hidden_size: int = 128
    intermediate_size: int = 512
    num_hidden_layers: int = 2
    num_attention_heads: int = 4
    dropout: float = 0.1
    layer_norm_eps: float = 1e-6
    max_position_embeddings: int = 160
    # The token ids of each kind of label that precedes the form. In alphabetical order, as JSON stores them.
    label_token_ids: dict[str, list[int]] = field(default_factory=dict)
    # How many symbols longer than its stem a decoded form may be.
    max_growth: int = 8

    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = False
    pad_token_id: int = PAD_TOKEN_ID
    bos_token_id: int = START_TOKEN_ID
    decoder_start_token_id: int = START_TOKEN_ID
    eos_token_id: int = END_TOKEN_ID


class PastTenseCopyConfig(PastTenseConfig):
    """The configuration of the transformer with copying."""

    model_type = "past-tense-copy"


class PastTenseLstmConfig(PastTenseConfig):
    """`hidden_size` is that of the LSTMs, and `intermediate_size` that of the embeddings. There is one head."""

    model_type = "past-tense-lstm"
