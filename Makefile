# Each target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
OUT ?= results
BIN := $(VENV)/bin
PBPBENCH := $(BIN)/pbpbench
# pip is told not to compile, so Python must keep what it compiles, or each start takes seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: quickstart reproduce leaderboard check accept test lint docs smoke bench

quickstart: $(VENV)/.with-offline
	$(PBPBENCH) run early-stopping readings --skip-missing --out $(OUT)
	$(PBPBENCH) plot early-stopping readings --out $(OUT)
	$(PBPBENCH) report --out $(OUT)

reproduce: announce-reproduce $(VENV)/.with-offline $(VENV)/.with-chem
	$(PBPBENCH) run all --skip-missing --out $(OUT)
	$(PBPBENCH) plot --out $(OUT)
	$(PBPBENCH) report --out $(OUT)

.PHONY: announce-reproduce
announce-reproduce:
	@echo "This takes half an hour or more on 2 cores. If Year can be had, that adds an estimated"
	@echo "4 hours if GL stops there as it does on protein, and up to 35 if it never stops."
	@echo "Two protocols are timed, so leave the machine idle. Interrupt it at will: it resumes."

METHODS ?= pbp,pbp-2,pbp-safeguard,lm,bayesian-ridge,committee,gp,ngboost,catboost,quantile-forest,deep-ensemble,mc-dropout,vi
LEADERBOARD = run leaderboard --methods "$(METHODS)" $(if $(DATASETS),--datasets "$(DATASETS)") --out $(OUT)

leaderboard: announce-leaderboard $(VENV)/.with-offline $(VENV)/.with-peers $(VENV)/.with-bnn
	$(PBPBENCH) $(LEADERBOARD) --dry-run
	$(PBPBENCH) $(LEADERBOARD) --skip-missing
	$(PBPBENCH) plot leaderboard --out $(OUT)

.PHONY: announce-leaderboard
announce-leaderboard:
	@echo "This installs the peers and JAX. With 13 methods (all but hmc) it takes about 8 core-hours on"
	@echo "nine sets. If it can, it also downloads Year (450 MB unpacked) and trains"
	@echo "on that for an estimated 6 core-hours more. Interrupt it at will: it resumes."
	@echo "To do less: make leaderboard DATASETS=boston,concrete,energy,yacht METHODS=pbp,lm,gp"
	@echo "To compare your own method with ours, which takes none of this: pbpbench run --reference"

check: $(VENV)/.with-offline
	$(PBPBENCH) check
	$(PBPBENCH) check leaderboard --datasets concrete --methods committee,lm,pbp-safeguard

# After an edit that moves no result, this gives the papers' reference results their verdicts back.
PAPER_SETS := boston energy concrete wine yacht power naval protein malaria kin8nm puma8nh puma32h \
	bank8fm cpu-act house-8l abalone tictactoe phishing
accept: $(VENV)/.with-offline $(VENV)/.with-chem
	$(PBPBENCH) datasets fetch --skip-missing $(PAPER_SETS)
	$(PBPBENCH) check --accept
	$(PBPBENCH) report --out results/reference

test: $(VENV)/.with-dev
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs
	rm -rf build/pages
	mkdir -p build/pages/results/reference
	cp -R README.md CHANGELOG.md docs build/pages
	cp -R $(addprefix results/reference/,claims.md figures tables) build/pages/results/reference
	$(BIN)/mkdocs build
	@echo "Open build/site/index.html, or for its search: $(BIN)/mkdocs serve"

smoke: $(VENV)/.with-offline
	rm -rf build/smoke
	$(PBPBENCH) run all leaderboard gap active-learning --quick --offline --out build/smoke
	$(PBPBENCH) plot --out build/smoke
	$(PBPBENCH) report --out build/smoke
	$(PBPBENCH) datasets export yacht --offline --out build/smoke
	$(PBPBENCH) fit build/smoke/yacht.csv --target 7 --set effort=0.1 --out build/smoke/model.npz
	$(PBPBENCH) predict build/smoke/model.npz build/smoke/yacht.csv --out build/smoke/predictions.csv

# PEER is the path of the PBP authors' C program as a shared library; PARTS picks benchmarks.
# NO_AVX512=1 times the 32-byte kernels on a processor that has wider ones.
bench: $(VENV)/.with-offline $(if $(filter suite,$(PARTS)),$(VENV)/.with-suite)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks $(PARTS) $(if $(PEER),--peer "$(PEER)") \
		$(if $(NO_AVX512),--no-avx512)

# The check comes first, so that too old a Python leaves no environment behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("pbpbench needs Python 3.11 or later, and $(PYTHON) is %d.%d. Name a newer one, as in: make $(MAKECMDGOALS) PYTHON=python3.11" % sys.version_info[:2])'
	$(PYTHON) -m venv $(VENV)

# The extra `dev` includes `offline`.
$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[$*]"
	touch $@ $(if $(filter dev,$*),$(VENV)/.with-offline)
