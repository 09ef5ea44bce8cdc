PYTHON ?= python3
BIN := .venv/bin
YOYODYNE := .venv-yoyodyne
# `make lock` preserves this pin. To change the torch version, edit it in constraints.txt first.
TORCH_PIN := $(shell grep -o '^torch==[^ ;]*' constraints.txt)
LOCK_ARGS ?= --upgrade

.PHONY: install run paper test gpu lint bench lexicon lock

run: .venv/installed
	$(BIN)/pasttense train --recipe best --output_dir runs/quickstart --overwrite_output_dir
	@echo
	$(BIN)/pasttense compare gcm mgl --experiment mccurdy-2020
	@echo
	@echo "Next, after 'source .venv/bin/activate':"
	@echo "  pasttense inflect runs/quickstart wug /splɪŋ/"
	@echo "  pasttense explain runs/quickstart /splɪŋ/"
	@echo "  pasttense compare runs/quickstart mgl gcm --experiment racz-2020 --data open"
	@echo "  pasttense demo runs/quickstart"
	@echo "docs/tutorial.md goes on from here."

install: .venv/installed

paper: .venv/installed
	$(BIN)/pasttense study paper --output_dir runs/paper $(ARGS)

test: .venv/installed
	$(BIN)/pytest

# The tests that train or score a network, on CUDA, and then the GPU benchmark. Both say so if there is no GPU.
gpu: .venv/installed
	$(BIN)/pytest tests/learners/neural tests/learners/ensemble tests/studies/test_study.py
	$(BIN)/python -m benchmarks --only gpu $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 hf_pasttense

bench: .venv/installed $(YOYODYNE)/installed
	$(BIN)/python -m benchmarks --yoyodyne $(YOYODYNE)/bin/python $(ARGS)

lexicon: .venv/installed
	$(BIN)/python recipes/build_open_lexicon.py
	$(BIN)/pip install --quiet --no-deps german-nouns==1.2.5
	$(BIN)/python recipes/build_open_german.py

# One resolution for all platforms and Python versions. `make lock LOCK_ARGS=` keeps the pins that are still valid.
lock: .venv/installed
	echo '$(TORCH_PIN)' | $(BIN)/uv pip compile pyproject.toml --extra dev --constraint - $(LOCK_ARGS) \
		--universal --python-version 3.11 --system-certs --quiet --no-annotate \
		--custom-compile-command 'make lock' --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# yoyodyne has its own version requirements, so only the torch pin applies to it.
# yoyodyne asks for torchvision without using it, and PyPI's does not import beside a CPU build of torch.
$(YOYODYNE)/installed: constraints.txt
	$(PYTHON) -m venv $(YOYODYNE)
	$(YOYODYNE)/bin/pip install --quiet '$(TORCH_PIN)' yoyodyne==0.5.27
	$(YOYODYNE)/bin/pip uninstall --quiet --yes torchvision
	touch $@
