"""Train yoyodyne's transformer at the paper's size. Runs in yoyodyne's own environment."""

import json
import sys
import time
from pathlib import Path

import lightning
from yoyodyne import data, models, trainers
from yoyodyne.models import modules


class TimerCallback(lightning.Callback):
    """Records the duration of training in `seconds`."""

    def on_train_start(self, *_: object) -> None:
        self.start_time = time.perf_counter()

    def on_train_end(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self.start_time


def main(output_dir: Path, table: Path, batch_size: int, epochs: float) -> None:
    rows = table.read_text(encoding="utf-8").splitlines(keepends=True)[1:]
    train_path = output_dir / "train.tsv"
    train_path.write_text("".join(rows), encoding="utf-8")
    datamodule = data.DataModule(
        model_dir=str(output_dir), train=str(train_path), val=str(train_path), batch_size=batch_size
    )
    model = models.TransformerModel(
        source_encoder=modules.TransformerEncoder(
            embedding_size=128, hidden_size=512, layers=2, attention_heads=4, dropout=0.1
        ),
        embedding_size=128,
        decoder_hidden_size=512,
        decoder_layers=2,
        decoder_attention_heads=4,
        decoder_dropout=0.1,
        vocab_size=datamodule.vocab_size,
        target_vocab_size=datamodule.target_vocab_size,
    )
    step_count = round(epochs * len(rows) / batch_size)
    timer = TimerCallback()
    quiet_options = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainers.Trainer(max_steps=step_count, limit_val_batches=0, callbacks=[timer], **quiet_options).fit(
        model, datamodule
    )
    print(json.dumps({"verbs_per_second": step_count * batch_size / timer.seconds}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
