PYTHON ?= python3
BIN := .venv/bin
PRODUCT := .venv/.product
INSTALLED := .venv/.installed

.PHONY: demo test test-cluster lint format docs install bench figures gpu cells

demo: $(PRODUCT)
	$(BIN)/hopstack demo

# The tests are small, so two processes of one thread beat one process of two. The Ray
# cluster needs more than they leave, so it goes first.
CLUSTER := tests/parallel/test_on_ray.py
test: test-cluster
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist worksteal --ignore $(CLUSTER)

test-cluster: $(INSTALLED)
	$(BIN)/pytest -q $(CLUSTER)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# The manual, as a site that needs no server: open site/index.html. A warning fails the build.
docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir .venv/doctrees docs site

install: $(INSTALLED)

# Every job beside the last release and its peers. ARGS=--help tells how to choose among them.
# The import compiles the libraries, which the first side to run would otherwise pay for.
FEATURETOOLS := benchmarks/results/featuretools
bench: $(INSTALLED) $(FEATURETOOLS)/.installed
	@$(BIN)/pip install --quiet --requirement benchmarks/baselines/requirements.txt
	@$(BIN)/python -c "import lightgbm, rdkit.Chem.Descriptors, sklearn.ensemble, torch_geometric"
	@$(BIN)/python -m benchmarks.runners.table $(ARGS)

# All of auto's accuracy figures in docs/benchmarks.md, in two processes. It too can be resumed.
figures: $(INSTALLED)
	@$(BIN)/python -m benchmarks.runners.figures $(ARGS)

# The papers' cells that are still missing, for so many minutes: first five runs of each, then all.
MINUTES ?= 8
DEVICE ?= cpu
cells: $(INSTALLED)
	$(BIN)/python -m benchmarks.runners.pieces cells --device $(DEVICE) --minutes $(MINUTES)

# The next piece of: the CUDA tests, the speed benchmark, the cells. Repeat it until it says "Done".
gpu: $(INSTALLED)
	$(BIN)/python -m benchmarks.runners.pieces tests speed cells --device cuda --minutes $(MINUTES)

# The product alone, with the torch that the tests use, so that `make test` need not fetch another.
$(PRODUCT): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

# Compiling every module takes pip longer than installing it, and few of them are ever imported.
# Those few are compiled on first use, and must be kept, or each new process would do it again.
unexport PYTHONDONTWRITEBYTECODE
$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements-dev.txt --editable '.[dev,ray,molecules,text,postgres,mysql,duckdb,serve]'
	touch $@ $(PRODUCT)

$(FEATURETOOLS)/.installed: benchmarks/baselines/requirements-featuretools.txt
	$(PYTHON) -m venv $(FEATURETOOLS)
	$(FEATURETOOLS)/bin/pip install --quiet --requirement $<
	touch $@
