"""The software and hardware that a result was made with."""

import platform
import re
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

_PACKAGES = (
    "wordgeom",
    "torch",
    "transformers",
    "tokenizers",
    "numpy",
    "gensim",
    "scikit-learn",
    "spacy",
    "sentencex",
    "unicode-segmentation-rs",
)


def provenance() -> dict[str, Any]:
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "versions": {"python": platform.python_version(), **_installed()},
        "processor": _processor(),
    }


def _installed() -> dict[str, str]:
    """A finished run must not be lost over a package that it never needed."""
    found = {}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return match[1] if match else platform.processor() or platform.machine()
