"""The tables of the Markdown pages: the results' status, timings, coverage and census."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wordgeom.book.stored_results import stored_results
from wordgeom.storage.records import read_record
from wordgeom.storage.results import read_result
from wordgeom.text.downloads import fetch, files_of

_UNITS = ("s", "GB")  # a benchmark's counts of operations are for contributors


def status_tables(*roots: Path) -> dict[str, str]:
    """Tabulate what was measured, and at what cost.

    A result under a later root takes the place of one under an earlier root.
    """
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
    found = sorted(fetch(), key=lambda data_set: data_set.name)
    rows = [[f"`{one.name}`", len(files_of(one.name)), _code(one.checksum)] for one in found]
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
    is_trained = "curve" in run["tables"]
    training = read_result(folder).tables["curve"]["cpu_seconds"].iloc[-1] if is_trained else None
    return [
        name.replace("/", " / "),
        f"{run.get('seconds', 0) / 60:.1f}",
        "" if training is None else f"{training / 60:.1f}",
    ]


def _code(digest: str) -> str:
    return f'<code class="digest">{digest}</code>'


def timings_table() -> str:
    """Make a table of timings for each machine."""
    markers = stored_results().with_name("timings").glob("*/run.json")
    results = [read_result(marker.parent) for marker in markers]
    tables: dict[str, list[list[str]]] = {}
    for found in sorted(results, key=lambda found: (found.run["place"], "gpu" in found.run)):
        processor = f"{found.run['threads']} cores of {found.run['processor']}"
        hardware = f"{found.run['gpu']}, with {processor}" if "gpu" in found.run else processor
        rows = tables.setdefault(f"{hardware}, torch {found.run['versions']['torch']}", [])
        rows += [_cells(row) for row in found.tables["timings"].itertuples() if row.unit in _UNITS]
    head = ["Work", "Measured", "Baseline", "Ratio"]
    return "\n\n".join(f"On {on}:\n\n{markdown_table(head, rows)}" for on, rows in tables.items())


def _cells(row: Any) -> list[str]:
    cells = [
        re.sub(r"^wordgeom .*|^make \w+", r"`\g<0>`", row.work),
        _amount(row.measured, row.unit),
    ]
    if not row.baseline:
        return [*cells, "", ""]
    baseline = f"{row.baseline}: {_amount(row.baseline_seconds, row.unit)}"
    return [*cells, baseline, _ratio(row.measured / row.baseline_seconds)]


def _amount(value: float, unit: str) -> str:
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + f"\N{NO-BREAK SPACE}{unit}"


def _ratio(value: float) -> str:
    return f"{value:.3g}× the time" if value > 0.8 else f"{1 / value:.3g}× as fast"


def coverage_table() -> str:
    table = read_result(stored_results().with_name("coverage")).tables["coverage"]
    table["run"] = table["simulation"] + ", " + table["runs"].astype(str) + " runs"
    table["share"] = table["coverage"].map("{:.0%}".format)
    value_first = table.sort_values("kind", ascending=False, kind="stable")
    cells = value_first.groupby(["measure", "run"])["share"].agg(", ".join)
    runs = table["run"].unique().tolist()
    rows = [[f"`{name}`", *cells[name][runs]] for name in table["measure"].unique()]
    return markdown_table(["Column", *map(str.capitalize, runs)], rows)


def census_tables() -> dict[str, str]:
    found = read_result(stored_results().with_name("census"))
    table = found.tables["architectures"]
    right, refused, unbuilt = (
        table[table["outcome"] == outcome] for outcome in ("right", "refused", "not built")
    )
    summary = (
        f"Of {len(table)} text architectures in transformers "
        f"{found.run['versions']['transformers']}, {len(right)} are right, {len(refused)} are "
        f"refused, and {len(unbuilt)} could not be built tiny. Among the right ones, the largest "
        f"difference is {right['gap'].max():.1g} in relative norm; the bound is "
        f"{found.run['bound']:g}."
    )
    return {
        "summary": summary,
        "right": _architectures_by(right, "batches", "Sentences are read"),
        "refused": _architectures_by(refused, "cause", "Message"),
        "unbuilt": _architectures_by(unbuilt, "cause", "Why"),
    }


def _architectures_by(table: pd.DataFrame, column: str, head: str) -> str:
    rows = [
        [escaped(str(value)), ", ".join(f"`{name}`" for name in names)]
        for value, names in table.groupby(column)["architecture"]
    ]
    return markdown_table([head, "Architectures"], rows) if rows else "None."


def escaped(text: str) -> str:
    """Escape the marks in plain text that Markdown would act on."""
    return re.sub(r"[\\`*_\[\]<>|$&]", r"\\\g<0>", text)


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["-"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
