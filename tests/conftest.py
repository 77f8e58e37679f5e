"""Tests marked `framework(name)` skip where it is missing, but not under --only-framework."""

import importlib.util

import pytest


def pytest_addoption(parser):
    parser.addoption("--only-framework", help="run the tests that need it; fail if it is missing")


def frameworks_of(item):
    return [name for mark in item.iter_markers("framework") for name in mark.args]


def pytest_collection_modifyitems(config, items):
    if only := config.option.only_framework:
        items[:] = [item for item in items if only in frameworks_of(item)]


def pytest_runtest_setup(item):
    for name in frameworks_of(item):
        if importlib.util.find_spec(name) is None:
            stop = pytest.fail if item.config.option.only_framework else pytest.skip
            stop(f"{name} is not installed")
