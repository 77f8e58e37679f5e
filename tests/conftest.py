"""Tests marked `framework(name)` skip where it is missing, but not under --only-framework."""

import compileall
import importlib.util
import os
import sys

import pytest

KERAS_BACKENDS = {"keras": "jax", "keras-torch": "torch"}


def pytest_addoption(parser):
    parser.addoption("--only-framework", help="run the tests that need it; fail if it is missing")


def pytest_sessionstart(session):
    """Hundreds of tests start the suite anew, and Python may be set to keep no bytecode."""
    if not hasattr(session.config, "workerinput"):
        for package in ("conformance", "reference"):
            compileall.compile_dir(session.config.rootpath / package, quiet=2)


def frameworks_of(item):
    return [name for mark in item.iter_markers("framework") for name in mark.args]


def pytest_collection_modifyitems(config, items):
    if only := config.option.only_framework:
        items[:] = [item for item in items if only in frameworks_of(item)]


def pytest_runtest_setup(item):
    stop = pytest.fail if item.config.option.only_framework else pytest.skip
    for name in frameworks_of(item):
        backend = KERAS_BACKENDS.get(name)
        for package in ("keras", backend) if backend else (name,):
            if importlib.util.find_spec(package) is None:
                stop(f"{package} is not installed")
        if backend and "keras" not in sys.modules:
            os.environ["KERAS_BACKEND"] = backend
        elif backend and sys.modules["keras"].backend.backend() != backend:
            stop(f"Keras has one backend in a process. Use --only-framework {name}")
