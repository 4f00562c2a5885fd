PYTHON ?= python3
BIN := .venv/bin
PYODIDE := 314.0.8
COMPILE := $(BIN)/python setup.py --quiet build_ext --inplace

.PHONY: install browser-tools demo test test-servers test-install lint soak fuzz fuzz-guided clean

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml | $(BIN)/python
	@echo "Installing what the demo needs into .venv. The first time, compiling takes about two minutes."
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[compile,demo]"
	touch $@

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing the development tools into .venv."
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/demo-installed

# Compiles the modules that have changed.
install: .venv/installed
	$(COMPILE)

# For the tests in a browser: Pyodide with its NumPy, and what checks the docs' pages. It needs npm.
browser-tools: .venv/installed
	npm install --silent --no-package-lock --prefix build/browser pyodide@$(PYODIDE) three typescript
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --python-version 3.14 \
		--platform pyemscripten_2026_0_wasm32 --dest build/browser/node_modules/pyodide numpy 'pymunk<8'

demo: .venv/demo-installed
	$(COMPILE)
	$(BIN)/tickwire demo $(ARGS)

# With ARGS it does not wait for the compiler: if a compiled module was edited, all run interpreted.
# If ARGS names a file, it does not wait for worker processes to start either.
# A third worker keeps two cores busy while a test waits for a socket.
test: $(if $(ARGS),.venv/installed,install)
	$(BIN)/pytest $(if $(findstring .py,$(ARGS)),,-n 3 --dist worksteal) $(ARGS)

# Those that play in real time: in a window or a browser, through routers, or in many processes.
# The slowest of those in the simulator run here too, and the backend's tests on PostgreSQL.
test-servers: install
	$(BIN)/pytest -n 2 -m "(browser or nat or cluster or window or processes or slow or postgresql) and not soak" $(ARGS)

# Builds the package and installs it in new environments, with a compiler and without.
test-install: .venv/installed
	$(BIN)/pytest -n 2 -m install $(ARGS)

lint: .venv/installed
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
	rm -rf .venv build src/*.egg-info src/tickwire/_build.*.json
	find src -name "*.so" -delete
