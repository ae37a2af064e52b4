"""The tables of the status page: what the book's results were made from, and what they cost."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from wordgeom.book.markdown import markdown_table
from wordgeom.data.downloads import manifest
from wordgeom.studies.results import read_record


def status_tables(*roots: Path) -> dict[str, str]:
    """A result under a later root takes the place of one under an earlier root."""
    folders = {
        marker.parent.relative_to(root).as_posix(): marker.parent
        for root in roots
        for marker in sorted(root.rglob("run.json"))
    }
    runs = {name: read_record(folder) for name, folder in folders.items()}
    models = sorted({pair for run in runs.values() for pair in _models(run)})
    return {
        "models": markdown_table(["Model", "Revision"], [[m, _code(r)] for m, r in models]),
        "data": _data(),
        "versions": _versions(runs),
        "costs": _costs(runs, folders),
    }


def _models(record: Any) -> Iterator[tuple[str, str]]:
    if isinstance(record, dict):
        if {"name", "revision"} <= record.keys():
            yield record["name"], record["revision"]
        for value in record.values():
            yield from _models(value)


def _data() -> str:
    rows = []
    for name, paths in groupby(sorted(manifest()), lambda path: path.partition("/")[0]):
        sums = [manifest()[path].sha256 for path in paths]
        whole = hashlib.sha256("".join(sums).encode()).hexdigest()
        rows.append([f"`{name}`", len(sums), _code(whole if len(sums) > 1 else sums[0])])
    return markdown_table(["Data set", "Files", "SHA-256"], rows)


def _versions(runs: Mapping[str, dict[str, Any]]) -> str:
    used = pd.DataFrame(run.get("versions", {}) for run in runs.values())
    rows = [[name, ", ".join(sorted(used[name].dropna().unique()))] for name in used]
    return markdown_table(["Package", "Versions"], rows)


def _costs(runs: Mapping[str, dict[str, Any]], folders: Mapping[str, Path]) -> str:
    rows = defaultdict(list)
    for name, run in runs.items():
        rows[run.get("processor", "an unknown processor")].append(_cost(name, run, folders[name]))
    return "\n\n".join(
        markdown_table([f"Measured on {processor}", "Minutes", "Training, CPU minutes"], measured)
        for processor, measured in rows.items()
    )


def _cost(name: str, run: dict[str, Any], folder: Path) -> list[str]:
    curve = run["tables"].get("curve")
    training = pd.read_csv(folder / curve["file"])["cpu_seconds"].iloc[-1] if curve else None
    return [
        name.replace("/", " / "),
        f"{run.get('seconds', 0) / 60:.1f}",
        "" if training is None else f"{training / 60:.1f}",
    ]


def _code(digest: str) -> str:
    return f'<code class="digest">{digest}</code>'
