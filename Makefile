PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint benchmark gallery labs shaders test-packages system-packages conda-packages

demo: $(VENV)/has-all
	$(BIN)/vkemu demo -o knot.png

test: test-packages
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(PYTEST_FLAGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: system-packages conda-packages $(VENV)/has-benchmarks
	$(BIN)/python -m benchmarks.lavapipe
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.compile_times
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.submission
	$(BIN)/python -m benchmarks.structures
	$(BIN)/python -m benchmarks.timed
	$(BIN)/python -m benchmarks.models
	$(BIN)/python -m benchmarks.rays
	$(BIN)/python -m benchmarks.tracing
	$(BIN)/python -m benchmarks.vkcube
	$(BIN)/python -m benchmarks.demos

gallery: $(VENV)/has-all
	$(BIN)/python scripts/build_gallery.py

labs: $(VENV)/has-all
	$(BIN)/python scripts/lab_results.py
	$(BIN)/python scripts/course_excerpts.py

shaders: conda-packages $(VENV)/has-all
	$(BIN)/python scripts/build_shaders.py

test-packages: system-packages conda-packages $(VENV)/has-dev

system-packages:
	@sh scripts/system_packages.sh

conda-packages:
	@sh scripts/conda_packages.sh "$(CURDIR)/$(VENV)/conda"

$(VENV)/has-%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q vkemu
	touch $@
