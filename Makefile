PYTHON ?= python3
BIN := .venv/bin
PYODIDE := 314.0.8
COMPILED := $(shell find src -name "*.pxd")

.PHONY: install browser-tools demo test test-servers test-install lint soak fuzz fuzz-guided clean

# Compiled modules hide their .py files, so an edit to one of those installs again.
.venv/installed: pyproject.toml setup.py $(COMPILED) $(COMPILED:.pxd=.py)
	@echo "Installing into .venv. Compiling takes a few minutes."
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

install: .venv/installed

# For the tests in a browser: Pyodide with its NumPy, and what checks the docs' pages. It needs npm.
browser-tools: install
	npm install --silent --no-package-lock --prefix build/browser pyodide@$(PYODIDE) three typescript
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --python-version 3.14 \
		--platform pyemscripten_2026_0_wasm32 --dest build/browser/node_modules/pyodide numpy

demo: install
	$(BIN)/tickwire demo $(ARGS)

test: install
	$(BIN)/pytest -n 2 $(ARGS)

# Those that play in real time: in a window or a browser, through routers, or in many processes.
test-servers: install
	$(BIN)/pytest -n 2 -m "(browser or nat or cluster or window or processes) and not soak" $(ARGS)

# Builds the package and installs it in new environments, with a compiler and without.
test-install: install
	$(BIN)/pytest -n 2 -m install $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

# A match of two simulated hours; and the property tests, with fifty times the examples, all new.
soak: install
	$(BIN)/pytest -n 2 --timeout 0 --hypothesis-profile soak -m "hypothesis or soak" -rP $(ARGS)

# A million malformed inputs for each parser, compiled and then interpreted.
fuzz: install
	cd tests && PYTHONPATH=helpers ../$(BIN)/python -m fuzz.bulk $(ARGS)
	cd tests && PYTHONPATH=helpers ../$(BIN)/python -m fuzz.bulk --interpreted $(ARGS)

# Guided by coverage, under AddressSanitizer.
fuzz-guided:
	tests/fuzz/guided.sh $(ARGS)

clean:
	rm -rf .venv build src/*.egg-info src/tickwire/*/*.so
