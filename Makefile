# Needs only Python 3.11 or later. The first target that you call installs the rest into .venv.

PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= $(filter-out _%,$(basename $(notdir $(wildcard benchmarks/*.py))))

export UV_SYSTEM_CERTS := true
# Tests find the environment's commands, and no worker competes for cores.
TESTING := PATH="$$PWD/$(BIN):$$PATH" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode

.PHONY: run test test-slow test-slurm test-postgres test-package test-lowest lint bench lock install browser

run: install
	@$(BIN)/snakemake $(ARGS)

test: install browser
	$(TESTING) $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder -m "not slow" $(ARGS)

test-slow: install
	$(TESTING) $(BIN)/pytest --numprocesses auto --dist loadfile -m slow $(ARGS)

test-slurm: install
	$(TESTING) sh tests/slurm/cluster.sh $(BIN)/pytest tests/slurm/check_slurm.py $(ARGS)

test-postgres: install
	$(TESTING) sh tests/postgres/server.sh $(BIN)/pytest tests/postgres/check_*.py $(ARGS)

test-package: install
	$(BIN)/python tests/package/install.py $(ARGS)

test-lowest: install
	$(BIN)/python tests/package/install.py --lowest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

lock: install
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --quiet --output-file requirements.lock

# The report is tested in Chromium. Debian's is installed only for root, as in a container.
APT := DEBIAN_FRONTEND=noninteractive apt-get -qq
BROWSERS := chromium chromium-browser google-chrome

browser:
	@for name in $(BROWSERS); do command -v $$name > /dev/null && exit 0; done; \
	{ [ "$$(id -u)" = 0 ] && $(APT) update && $(APT) install --no-install-recommends chromium fonts-liberation; } > /dev/null \
		|| echo "Chromium is not installed, so the tests that need it will be skipped."

# The stamp is written last, and says what was installed and where: a .venv cannot be moved.
STAMP := { pwd; cksum requirements.lock; }

install:
	@$(STAMP) | cmp -s - .venv/stamp || $(MAKE) --no-print-directory .venv/stamp

.PHONY: .venv/stamp
.venv/stamp:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("whymake needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	@echo "Installing the packages of requirements.lock into .venv, which takes a minute or so."
	@$(PYTHON) -m venv --clear .venv
	@sed -n '/^uv==/,/[^\\]$$/p' requirements.lock > .venv/uv.lock
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --require-hashes -r .venv/uv.lock
	@$(UV_INSTALL) --require-hashes --requirements requirements.lock
	@$(UV_INSTALL) --no-deps --no-build-isolation --editable .
	@$(BIN)/python -m compileall -q src
	@$(STAMP) > $@
