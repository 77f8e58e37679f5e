"""Tests marked `framework(name)` skip where it is missing, unless the environment requires it."""

import importlib.util
import os

import pytest


def pytest_runtest_setup(item):
    required = os.environ.get("REQUIRE_FRAMEWORKS", "").split(",")
    for mark in item.iter_markers("framework"):
        for name in mark.args:
            if importlib.util.find_spec(name) is not None:
                continue
            if name in required or "all" in required:
                pytest.fail(f"{name} is required here and is not installed", pytrace=False)
            pytest.skip(f"{name} is not installed")
