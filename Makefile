PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --editable
HAS_CHROMIUM = test -n "$$CHROMIUM" || command -v chromium || command -v chromium-browser \
	|| command -v google-chrome || command -v chrome

.PHONY: demo test lint pytest reference bench fuzz chromium browser lessons

demo: .venv/installed
	$(BIN)/tameshi demo

test:
	$(MAKE) -j2 lint pytest reference

pytest: browser
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -n auto --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Sphinx cannot detect a new export, so it always rebuilds from a fresh environment.
reference: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs/reference build/reference

bench: .venv/installed-dev browser
	$(INSTALL) '.[bench]'
	$(BIN)/python benchmarks/ratios.py
	$(BIN)/python benchmarks/libraries.py
	$(BIN)/python benchmarks/catalogue.py
	$(BIN)/python benchmarks/auto.py
	$(BIN)/python benchmarks/learning.py
	$(BIN)/python benchmarks/budgets.py
	$(BIN)/python benchmarks/decisions.py
	$(BIN)/python benchmarks/inference.py
	$(BIN)/python benchmarks/playouts.py
	$(BIN)/python benchmarks/explorer.py
	$(BIN)/python benchmarks/shapes.py
	$(BIN)/python benchmarks/cluster.py

fuzz: .venv/installed-dev
	$(INSTALL) '.[fuzz]'
	for parser in log experiment option form agent; do \
		$(BIN)/python fuzz/parsers.py $$parser -max_total_time=120 || exit; done

# Finds Chromium, or installs Debian's package if permitted. It runs in parallel with the .venv setup.
chromium:
	@$(HAS_CHROMIUM) \
		|| { test -w /var/lib/dpkg && apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq -y --no-install-recommends chromium > /dev/null; } \
		|| true

browser: .venv/installed-dev chromium
	@$(HAS_CHROMIUM) || $(BIN)/playwright install chromium

lessons: .venv/installed
	rm -rf lessons/en lessons/ja
	$(BIN)/tameshi lessons --out lessons/en --lang en
	$(BIN)/tameshi lessons --out lessons/ja --lang ja

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# uv finds the interpreter that .python-version names, or downloads it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
