"""One base environment for each framework, and an overlay for each list of requirements."""

import hashlib
import os
import re
import shutil
import tomllib
from pathlib import Path

from tools.fixes.releases import PYTHON_VERSION, ROOT, _install

ENVIRONMENTS = ROOT / ".envs" / "model_fixes"
# PyPI's torch brings gigabytes of CUDA with it.
CONDA = {
    "torch": [
        f"python={PYTHON_VERSION}",
        "pytorch-cpu=2.8.0",
        "torchvision=0.23.0=cpu*",
        "torchaudio=2.8.0=cpu*",
    ]
}
IN_BASE = {"torch", "torchvision", "torchaudio", "numpy"}
UV = os.environ.get("UV") or shutil.which("uv") or str(ROOT / ".envs/uv/bin/uv")


def python_of(framework: str) -> Path:
    folder, conda = ENVIRONMENTS / framework, CONDA.get(framework)
    python, receipt = folder / "bin" / "python", folder / "receipt.txt"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    if not receipt.exists() or receipt.read_text() != repr((conda, project)):
        shutil.rmtree(folder, ignore_errors=True)
        if conda:
            _install("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *conda)
        else:
            _install(UV, "venv", "-q", "--python", PYTHON_VERSION, folder)
        _install(UV, "pip", "install", "-q", "-p", python, *project)
        receipt.write_text(repr((conda, project)))
    return python


def overlay_of(python: Path, requirements: list[str]) -> Path:
    """Holds all that they need but torch. NumPy too is the base's, unless they name it."""
    key = hashlib.sha256(repr(sorted(requirements)).encode()).hexdigest()[:12]
    folder = ENVIRONMENTS / "overlays" / key
    if not (receipt := folder / "receipt.txt").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        named = {re.split(r"[^\w-]", each)[0] for each in requirements}
        (skip := folder / "skip.txt").write_text("\n".join(IN_BASE - named))
        options = ["-q", "-p", python, "--target", folder, "--excludes", skip]
        _install(UV, "pip", "install", *options, *requirements)
        receipt.write_text("\n".join(requirements))
    return folder
