PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install demo test-quick test test-slow lint check-wheel

install: $(READY)

# MMLab requires opencv-python, which needs libGL. Where that is missing, the headless build of
# the same release takes its place.
$(READY): requirements.txt setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[dev]'
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(BIN)/python -m pip install --force-reinstall --no-deps \
		opencv-python-headless==$$($(BIN)/python -m pip show opencv-python | sed -n 's/^Version: //p')
	touch $@

demo: $(READY)
	$(BIN)/python tools/demo.py

test-quick: $(READY)
	$(BIN)/python -m pytest --quick

test: $(READY)
	$(BIN)/python -m pytest

test-slow: $(READY)
	$(BIN)/python -m pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: $(READY)
	bash .ci/check-wheel $(abspath $(BIN)/python)
