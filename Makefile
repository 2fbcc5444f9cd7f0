PYTHON ?= python3
BIN := .venv/bin
# uv installs in a quarter of pip's time. It does not read pip's settings, so it is given pip's index.
# To install with pip instead: make INSTALL='.venv/bin/pip install --no-compile'
INDEX = $${PIP_INDEX_URL:-$$($(BIN)/pip config get global.index-url 2>/dev/null)}
INSTALL = UV_DEFAULT_INDEX="$(INDEX)" $(BIN)/uv pip install --quiet --system-certs --python .venv
# A broker for the tests. Without npm, they skip it.
AEDES := $(if $(shell command -v npm),tests/aedes/node_modules/installed)
# A file goes to one worker, so that its fixtures are made once. Files keep their order, the longest first.
PYTEST := $(BIN)/pytest -q -n 4 --dist loadfile --no-loadscope-reorder

# A run has many processes, and each would compile cotick anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo deploy test slow lint soak bench docs clean

demo: .venv/installed
	$(BIN)/cotick run vehicle-road

test:
	@$(MAKE) --no-print-directory --jobs 2 .venv/installed-dev $(AEDES)
	$(PYTEST)

slow: .venv/installed-dev $(AEDES)
	$(PYTEST) -m 'slow and not soak'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SOAK passes options to pytest, as in SOAK="--share KEY".
soak: .venv/installed-fuzz .venv/installed-soak $(AEDES)
	$(BIN)/pytest -q -m soak $(SOAK)

# Nothing else should run meanwhile. It needs Mosquitto on PATH.
# BENCH picks rows, peers and rounds, as in BENCH="--rounds 1 --without mosaik". It leaves out the scale table.
bench: .venv/installed-bench
	$(BIN)/python -m tests.benchmarks.against_peers $(BENCH)
	$(if $(BENCH),,$(BIN)/python -m tests.benchmarks.scale)
	$(if $(BENCH),,$(BIN)/python -m tests.benchmarks.many_agents)
	$(if $(BENCH),,$(BIN)/python -m tests.benchmarks.driving)

docs: .venv/installed-docs
	$(BIN)/python docs/generate.py
	$(BIN)/zensical build --clean --strict
	@echo "Open site/index.html. Its search needs a server: $(BIN)/zensical serve"

# The shipped deployments and docker/Dockerfile are written from the package; a test keeps them in step.
deploy: .venv/installed
	cp services/cotick/launch/deploy/Dockerfile docker/Dockerfile
	$(BIN)/cotick deploy compose vehicle-road --out deploy --force
	$(BIN)/cotick deploy kubernetes vehicle-road --out deploy/kubernetes --force

clean:
	rm -rf .venv dist site tests/aedes/node_modules

tests/aedes/node_modules/installed: tests/aedes/package-lock.json
	cd tests/aedes && npm ci --prefer-offline --no-audit --no-fund --ignore-scripts
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check 'uv>=0.14,<0.15'

.venv/installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# cotick is compiled here, because the workers of pytest would all do that at once.
.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	$(BIN)/python -m compileall -q -j 0 protocol services
	touch $@ .venv/installed

.venv/installed-bench .venv/installed-docs .venv/installed-fuzz .venv/installed-soak: .venv/installed-%: .venv/installed-dev
	$(INSTALL) --editable '.[$*]'
	touch $@
