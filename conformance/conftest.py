"""Makes `pytest conformance` a run of the suite. No other pytest run ever loads this."""

import pytest

from conformance.runner import plugin, settings

settings.register_profiles()


def pytest_addoption(parser: pytest.Parser) -> None:
    settings.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    plugin.configure(config)
