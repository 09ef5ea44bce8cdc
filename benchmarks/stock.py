"""The stock baseline: BART at the paper's size, `Seq2SeqTrainer`, padded batches, fp32.

It imports nothing of this project, so that its start-up time is independent of it.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import torch
import transformers
from transformers import BartConfig, BartForConditionalGeneration, PreTrainedTokenizerFast

MAX_LENGTH = 32


def read_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:]]


def load_model(model_dir: Path) -> tuple[BartForConditionalGeneration, PreTrainedTokenizerFast]:
    model = BartForConditionalGeneration.from_pretrained(model_dir).to("cuda" if torch.cuda.is_available() else "cpu")
    return model, PreTrainedTokenizerFast.from_pretrained(model_dir)


def encode_targets(tokenizer: PreTrainedTokenizerFast, forms: list[str]) -> list[list[int]]:
    return [ids[1:] for ids in tokenizer(forms)["input_ids"]]


def train_model(args: argparse.Namespace) -> dict[str, float]:
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(args.model / "tokenizer.json"), pad_token="<pad>")
    lemmas, forms = map(list, zip(*read_rows(args.file), strict=True))
    sources, targets = tokenizer(lemmas)["input_ids"], encode_targets(tokenizer, forms)
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 512}
    transformers.set_seed(42)
    config = BartConfig.from_dict(
        {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
        | {"vocab_size": len(tokenizer), "d_model": 128, "max_position_embeddings": 160, "scale_embedding": True}
        | {"pad_token_id": 0, "bos_token_id": 1, "decoder_start_token_id": 1, "eos_token_id": 2}
        | {"activation_function": "relu", "forced_eos_token_id": None}
    )
    model = BartForConditionalGeneration(config)
    arguments = transformers.Seq2SeqTrainingArguments(
        str(args.model),
        per_device_train_batch_size=args.batch_size,
        num_train_epochs=args.epochs,
        learning_rate=1e-3,
        warmup_steps=200,
        max_grad_norm=0,
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        dataloader_pin_memory=torch.cuda.is_available(),
    )
    rows = [{"input_ids": source, "labels": target} for source, target in zip(sources, targets, strict=True)]
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    trainer = transformers.Seq2SeqTrainer(model, arguments, collator, rows, processing_class=tokenizer)
    speed = trainer.train().metrics["train_samples_per_second"]
    trainer.save_model()
    return {"verbs_per_second": speed}


@torch.inference_mode()
def inflect_rows(
    model: BartForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, rows: list, batch_size: int
) -> list:
    forms = []
    for start in range(0, len(rows), batch_size):
        batch = tokenizer([row[0] for row in rows[start : start + batch_size]], padding=True, return_tensors="pt")
        ids = model.generate(
            **batch.to(model.device), num_beams=5, num_return_sequences=5, length_penalty=0.0, max_length=MAX_LENGTH
        )
        forms += tokenizer.batch_decode(ids, skip_special_tokens=True)
    return forms


@torch.inference_mode()
def score_rows(
    model: BartForConditionalGeneration, tokenizer: PreTrainedTokenizerFast, rows: list, batch_size: int
) -> list:
    scores = []
    for start in range(0, len(rows), batch_size):
        lemmas, forms = map(list, zip(*rows[start : start + batch_size], strict=True))
        batch = tokenizer(lemmas, padding=True, return_tensors="pt").to(model.device)
        targets = tokenizer(forms, padding=True, return_tensors="pt")["input_ids"].to(model.device)
        logits = model(**batch, decoder_input_ids=targets[:, :-1], use_cache=False).logits
        token_scores = logits.log_softmax(-1).gather(-1, targets[:, 1:, None])[..., 0]
        scores += (token_scores * (targets[:, 1:] != tokenizer.pad_token_id)).sum(1).tolist()
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["train", "inflect", "score"])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("batch_size", type=int)
    parser.add_argument("epochs", type=float, nargs="?")
    args = parser.parse_args()
    if args.task == "train":
        print(json.dumps(train_model(args)))
        return
    model, tokenizer = load_model(args.model)
    start_time = time.perf_counter()
    results = {"inflect": inflect_rows, "score": score_rows}[args.task](
        model, tokenizer, read_rows(args.file), args.batch_size
    )
    seconds = time.perf_counter() - start_time
    sys.stdout.writelines(f"{result}\n" for result in results)
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
