PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "empcurate needs Python 3.11 or newer; set PYTHON.")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,light,perspective,ray]'
	touch $@

demo: install
	$(BIN)/empcurate distill sample:dialogues --knowledge sample:articles --out out
	$(BIN)/empcurate paraphrase sample:statements --levels 2 --variants 5 --preset small --out out
	@$(BIN)/empcurate inspect out --table dpo --rows 1
	@echo
	@echo "Next, after . $(BIN)/activate:"
	@echo "  empcurate inspect out --table statements --rows 30"
	@echo "  empcurate inspect YOUR_DIALOGUES"
	@echo "  empcurate distill YOUR_DIALOGUES --knowledge YOUR_ARTICLES --teacher NAME@URL --out mine --dry-run"

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what .venv has now. A local suffix such as +cpu is dropped, so that any build of torch fits.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | grep == | sed 's/+.*//' > constraints.txt
