PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: test lint test-quick test-long

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Much of the time goes on waiting for Kafka, so two processes pay off even on two cores.
test: lint
	$(BIN)/pytest -n 2 --dist worksteal --durations 15

test-quick: $(READY)
	$(BIN)/pytest -m 'not (kafka or slow or long)'

test-long: $(READY)
	$(BIN)/pytest -m long

.PHONY: bench
bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY) $(if $(OPENB),--openb "$(OPENB)") $(if $(PEERS),--peers "$(PEERS)") $(FLAGS)

# The demo and the local stack need none of the development tools.
$(VENV)/.runnable: pyproject.toml constraints.txt
	@echo "Installing into $(VENV) ..."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.PHONY: demo run chaos
demo: $(VENV)/.runnable
	@$(BIN)/python -m examples.demo

run: $(VENV)/.runnable
	@exec $(BIN)/python -m examples.demo.serve $(FLAGS)

chaos: $(READY)
	$(BIN)/python -m tests.chaos $(SEED) $(if $(FAULTS),--faults $(FAULTS))

.PHONY: schemas asyncapi-parser fuzz
schemas: $(READY)
	$(BIN)/python -m placement_worker.wire.schemas schemas

# Without npm, the one test that needs the parser skips, or fails under CI.
test: $(if $(shell command -v npm),asyncapi-parser)
asyncapi-parser: .local/asyncapi/node_modules
.local/asyncapi/node_modules:
	-npm install --prefix .local/asyncapi --no-package-lock --ignore-scripts --no-audit --no-fund @asyncapi/parser@3.6.6

# The same goes for the accessibility checks of the page and the report.
.PHONY: axe-core
test: $(if $(shell command -v npm),axe-core)
axe-core: .local/axe/node_modules
.local/axe/node_modules:
	-npm install --prefix .local/axe --no-package-lock --ignore-scripts --no-audit --no-fund axe-core@4.14.1

FUZZ ?= decoder quantity times version engine
FUZZ_SECONDS ?= 120
fuzz: $(READY)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check atheris
	set -e; for target in $(FUZZ); do $(BIN)/python -m tests.events.fuzz .local/fuzz $$target -max_total_time=$(FUZZ_SECONDS); done

.PHONY: soak
soak: $(READY)
	$(BIN)/python -m tests.oracle.soak $(ARGS)
