# `make demo` runs the main job and `make test` the tests. `make docs` builds the manual in site/. Each sets up .venv first.

SUITABLE = -c 'import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15))'
CANDIDATES = python3 python3.12 python3.13 python3.14 $(wildcard $(HOME)/.pyenv/versions/3.1[2-4]*/bin/python3)
PYTHON ?= $(shell for p in $(CANDIDATES); do $$p $(SUITABLE) 2>/dev/null && echo $$p && break; done)
BIN = .venv/bin

.PHONY: install demo test lint docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(or $(PYTHON),false) $(SUITABLE) || { echo "bayesbed needs Python 3.12, 3.13 or 3.14. Install one from \
	python.org or your package manager, or name yours: make PYTHON=/path/to/python3.12"; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/bayesbed fit --meta pymc --out demo/run --overwrite
	$(BIN)/bayesbed forecast demo/run --out demo/forecast.csv
	$(BIN)/bayesbed report demo/run --out demo/report.html

# The two workers have a core each, so further BLAS threads would only wait on one another.
test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build --strict  # with ruff on the path, signatures are wrapped
