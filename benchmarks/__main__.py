"""`python -m benchmarks`: prints Markdown tables, each figure as the median of the rounds and their range."""

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks.commands import benchmark_commands, benchmark_contention, benchmark_networks
from benchmarks.gpu import benchmark_gpu
from benchmarks.inference import benchmark_inference
from benchmarks.training import benchmark_training


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="open")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["training", "busy", "inference", "learners", "commands", "gpu"])
    parser.add_argument("--gpu_epochs", type=int, default=30, help="epochs of the GPU benchmark's runs")
    parser.add_argument("--yoyodyne", type=Path, metavar="PYTHON", help="the Python of yoyodyne's environment")
    args = parser.parse_args()

    device = torch.cuda.get_device_name() if torch.cuda.is_available() else torch.cpu.get_capabilities()["cpu_name"]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    print(f"{args.data}; {args.rounds} rounds; {device}; {torch.get_num_threads()} threads; {libraries}")
    with tempfile.TemporaryDirectory() as directory:
        temp_dir = Path(directory)
        if args.only in (None, "training"):
            benchmark_training(args.data, args.rounds, temp_dir, args.yoyodyne)
        if args.only in (None, "inference"):
            benchmark_inference(args.data, args.rounds, temp_dir)
        if args.only in (None, "learners"):
            benchmark_networks(args.data, temp_dir)
        if args.only in (None, "busy"):
            benchmark_contention(args.data, args.rounds, temp_dir)
        if args.only in (None, "commands"):
            benchmark_commands(temp_dir)
        if args.only == "gpu" and not torch.cuda.is_available():
            print("The GPU benchmark is skipped: it needs a CUDA device.")
        elif args.only == "gpu":
            benchmark_gpu(args.data, temp_dir, args.gpu_epochs)


if __name__ == "__main__":
    main()
