PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/ready
VENV = $(PYTHON) -m venv
INSTALL = $(BIN)/python -m pip install

.PHONY: demo test pytest test-slow test-clients lint bench train pins
.NOTPARALLEL:

demo: $(READY)
	$(BIN)/windowseat demo

test: lint pytest

pytest: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -m slow

test-clients: $(READY)
	$(BIN)/pytest tests/clients

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(addprefix bench-,headline compare wordings writer reply_length recall scaling neighbours importing endurance kv_cache)

bench-%: $(READY)
	$(BIN)/python benchmarks/$*.py $(if $(filter headline compare reply_length,$*),$(FLAGS))

train: $(READY)
	$(INSTALL) --quiet scikit-learn==1.9.1
	$(BIN)/python training/train_run_ons.py
	$(BIN)/python training/train_reader.py
	$(BIN)/python training/train_scenes.py
	$(BIN)/python training/train_jobs.py
	$(BIN)/python training/train_side_requests.py
	$(BIN)/python training/train_long_requests.py
	$(BIN)/python training/train_recall.py
	$(BIN)/python training/score_reader.py dev

# Needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 --no-header --no-annotate -qo requirements-dev.txt

$(READY): pyproject.toml requirements-dev.txt
	$(VENV) .venv
	$(INSTALL) --quiet --requirement requirements-dev.txt --editable .
	touch $@
