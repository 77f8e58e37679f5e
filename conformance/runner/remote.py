"""Starts xdist's workers on other machines, which have the package and copy no file."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

_PACKAGE = Path(__file__).resolve().parents[1]


class RemoteWorkers:
    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        if all(spec.popen for spec in specs):
            return
        for spec in specs:
            if spec.chdir == "pyexecnetcache":  # xdist's default, where no --impl would be found
                spec.chdir = os.getcwd()
        # xdist refuses any argument that names a file here. The settings reach a worker anyway.
        arguments = ["-pconformance.conftest", "--noconftest", "-pno:cacheprovider", "--pyargs"]
        arguments += [f"-c{_PACKAGE / 'runner/sealed.ini'}", f"--rootdir={_PACKAGE}"]
        arguments += [f"-k{config.option.keyword}"] if config.option.keyword else []
        arguments += map(_dotted, config.args)
        config.invocation_params = dataclasses.replace(config.invocation_params, args=arguments)


def _dotted(argument: str) -> str:
    path, separator, test = argument.partition("::")
    parts = Path(path).resolve().relative_to(_PACKAGE).parts
    return (
        ".".join(["conformance", *(parts or ["contracts"])]).removesuffix(".py") + separator + test
    )
