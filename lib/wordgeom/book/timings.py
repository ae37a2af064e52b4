"""The benchmarks' table, which the manual's performance page substitutes."""

import math
import re

from wordgeom.book.markdown import markdown_table
from wordgeom.book.shelf import stored_results
from wordgeom.book.verdict_tables import badge
from wordgeom.studies.results import read_result


def timings_table() -> str:
    """One for each machine."""
    markers = stored_results().with_name("timings").glob("*/run.json")
    results = [read_result(marker.parent) for marker in markers]
    tables: dict[str, list[list[str]]] = {}
    for found in sorted(results, key=lambda found: (found.run["place"], "gpu" in found.run)):
        processor = f"{found.run['threads']} cores of {found.run['processor']}"
        hardware = f"{found.run['gpu']}, with {processor}" if "gpu" in found.run else processor
        rows = tables.setdefault(f"{hardware}, torch {found.run['versions']['torch']}", [])
        rows += [_cells(**row) for row in found.tables["timings"].to_dict("records")]
    head = ["Work", "Measured", "Baseline", "Ratio", "Target"]
    return "\n\n".join(f"On {on}:\n\n{markdown_table(head, rows)}" for on, rows in tables.items())


def _cells(
    work: str, measured: float, limit: float, baseline: str, baseline_seconds: float, unit: str
) -> list[str]:
    value = measured / baseline_seconds if baseline else measured
    target = _ratio(limit) if baseline else _amount(limit, unit)
    outcome = badge("met", "holds") if value <= limit else badge("missed", "fails")
    return [
        re.sub(r"^wordgeom .*|^make \w+", r"`\g<0>`", work),
        _amount(measured, unit),
        f"{baseline}: {_amount(baseline_seconds, unit)}" if baseline else "",
        _ratio(value) if baseline else "",
        "" if math.isnan(limit) else f"{target}: {outcome}",
    ]


def _amount(value: float, unit: str) -> str:
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + f"\N{NO-BREAK SPACE}{unit}"


def _ratio(value: float) -> str:
    return f"{value:.3g}× the time" if value > 0.5 else f"{1 / value:.3g}× as fast"
