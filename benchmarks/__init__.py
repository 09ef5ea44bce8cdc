"""Speed and memory benchmarks, against stock transformers and yoyodyne. `make bench` runs them."""
