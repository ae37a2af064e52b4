"""The measured figures that the manual's Markdown pages substitute."""

from typing import Any

from wordgeom.book.shelf import geometry_path, stored_results
from wordgeom.studies.released import BERT
from wordgeom.studies.results import read_result


def manual_figures() -> dict[str, Any]:
    run = read_result(stored_results() / geometry_path(BERT, "sts", "standard")).run
    cost = {
        "minutes": f"{run['seconds'] / 60:.1f}",
        "scratch_gb": f"{run['scratch_bytes'] / 1e9:.1f}",
    }
    bert = {**cost, "threads": run["threads"], "processor": run["processor"]}
    return {"bert": bert, "timings": _timings()}


def _timings() -> str:
    """A table for each machine."""
    tables: dict[str, list[str]] = {}
    for marker in sorted(stored_results().with_name("timings").glob("*/run.json")):
        found = read_result(marker.parent)
        processor = f"{found.run['threads']} cores of {found.run['processor']}"
        hardware = f"{found.run['gpu']}, with {processor}" if "gpu" in found.run else processor
        head = [
            f"On {hardware}:",
            "",
            "| Work | Seconds | Baseline | Seconds | Ratio |",
            "|-|-:|-|-:|-|",
        ]
        for work, ours, baseline, theirs in found.tables["timings"].to_numpy():
            ratio = f"{max(ours, theirs) / min(ours, theirs):.1f}×"
            ratio += " faster" if ours < theirs else " slower"
            row = f"| {work} | {ours:.2f} | {baseline} | {theirs:.2f} | {ratio} |"
            tables.setdefault(hardware, head).append(row)
    return "\n\n".join("\n".join(lines) for lines in tables.values())
