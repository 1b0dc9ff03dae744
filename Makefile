# Each target is the orfkit command of that name, and each variable is an option's name in capitals.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.orfkit-ready
FOLDERS := cache heads probes pipeline
VIEW := $(addprefix build/view/orfkit/,$(FOLDERS))

RATED := TARGET RATINGS SEED OUT
TRAINING := HEAD LAYER FRAME_STACK POOLING INPUT LOSS LEVELS HOLD_OUT DEVICE JOBS $(RATED)
EXTRACTION := MODEL ALIGNER PRECISION FRAMES AUGMENT DEVICE JOBS SCHEDULER
CLASSROOM := RECORDS ROUND BENCHMARKS
SERVING := $(CLASSROOM) ROSTER SCORER SECONDS MODEL DEVICE
SCORING := $(SERVING) TEXT BY GRADE SEASON JOBS SCHEDULER OUT

# A value reaches the command as one word of text: neither make nor the shell expands it.
unexport DATA CACHE TEST_CACHE SPEAKERS RATERS RUN RUNS PUPIL PORT SPEAKER ID FILE FEATURES $(SCORING) $(TRAINING) $(EXTRACTION)
quote = '$(subst ','\'',$1)'
name = --$(shell echo $1 | tr A-Z_ a-z-)
options = $(foreach v,$1,$(if $(value $v),$(call name,$v)=$(call quote,$(value $v))))
switches = $(foreach v,$1,$(if $(filter-out 0 no false,$(value $v)),$(call name,$v)))
data = $(if $(value DATA),-- $(call quote,$(value DATA)))
# `sweep` takes several caches, with spaces between them.
caches = $(if $(shell test -d $(call quote,$(value CACHE)) && echo one),$(call options,CACHE),\
	$(foreach c,$(value CACHE),--cache=$(call quote,$c)))

.PHONY: help setup demo extract export train score serve report sweep compare transfer probe info erase test lint bench bench-gpu

help:
	@echo 'make demo                        every stage on the bundled sample'
	@echo 'make score DATA=DIR TEXT=FILE    WCPM, scores and a report, with no training'
	@echo 'make serve | report              review, correct, rate and record in a browser; the same as files'
	@echo 'make extract DATA=FILE           audio to cache: a manifest, a folder or one recording'
	@echo 'make export                      WCPM, miscues, word times and TextGrids'
	@echo 'make train LAYER=17              train a head, and test it on unseen speakers'
	@echo 'make sweep | probe | info        compare layers; see what they encode; see what is cached'
	@echo 'make compare RUNS="A B"          is run B better than run A?'
	@echo 'make transfer RUN=A CACHE=DIR    test a scorer on another rated cache'
	@echo 'make erase PUPIL=NAME            take a child out of the records, the caches and the reports'
	@echo 'make test | lint | bench | bench-gpu'

setup: $(READY) $(VIEW)

$(READY): pyproject.toml constraints.txt
	@echo 'Setting up $(VENV). This takes a few minutes and a few GB, once.'
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	@touch $@

# mypy and editors cannot follow setuptools' package-dir, so they get links laid out as the package is.
build/view/orfkit/%:
	@mkdir -p $(@D) && ln -sfn ../../../$* $@

demo: setup
	@$(BIN)/orfkit demo $(call options,MODEL CACHE OUT)

extract: setup
	@$(BIN)/orfkit extract $(call options,CACHE $(EXTRACTION)) $(call switches,NO_TRIM NO_EGEMAPS) $(data)

export: setup
	@$(BIN)/orfkit export $(call options,CACHE SECONDS OUT)

train: setup
	@$(BIN)/orfkit train $(call options,CACHE TEST_CACHE BY $(TRAINING))

score: setup
	@$(BIN)/orfkit score $(call options,CACHE $(SCORING)) $(call switches,NO_RECORDS NO_AUDIO) $(data)

serve: setup
	@$(BIN)/orfkit serve $(call options,PORT $(SERVING))

report: setup
	@$(BIN)/orfkit report $(call options,$(CLASSROOM) BY PUPIL OUT) $(call switches,NO_AUDIO)

sweep: setup
	@$(BIN)/orfkit sweep $(caches) $(call options,SPEAKERS RATERS $(TRAINING))

compare: setup
	@$(BIN)/orfkit compare $(call options,TARGET OUT) -- $(foreach run,$(value RUNS),$(call quote,$(run)))

transfer: setup
	@$(BIN)/orfkit transfer $(call options,CACHE TARGET RATINGS OUT) $(if $(value RUN),-- $(call quote,$(value RUN)))

probe: setup
	@$(BIN)/orfkit probe $(call options,CACHE LAYER FEATURES $(RATED))

info: setup
	@$(BIN)/orfkit info $(call options,CACHE BY) $(call switches,VERIFY)

erase: setup
	@$(BIN)/orfkit erase $(call options,CACHE RECORDS PUPIL SPEAKER ID FILE) $(call switches,YES)

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=build/view $(BIN)/mypy $(addprefix -p orfkit.,$(FOLDERS)) -p benchmarks

bench: setup
	@$(BIN)/python -m benchmarks $(call options,DATA CACHE TARGET MODEL ONLY)

# Needs no installation: only a Python that has torch, transformers, numpy and h5py.
bench-gpu: $(VIEW)
	@PYTHONPATH=build/view $(PYTHON) -m benchmarks.encoder $(call options,DEVICE)
