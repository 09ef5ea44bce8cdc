"""`pasttense train` for launchers: `accelerate launch recipes/train.py --recipe label2_tokenirr`."""

from hf_pasttense.cli.main import run

if __name__ == "__main__":
    run("train")
