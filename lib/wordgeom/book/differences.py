"""How results that were measured again differ from the stored ones."""

from pathlib import Path

import pandas as pd

from wordgeom.studies.results import read_result

# These name a row, as does every column of text.
_KEYS = (
    *("layer", "author", "ours", "most_contexts", "remove_top", "question", "tokens", "step"),
    *("power", "learning_rate", "output_rate", "weight_decay", "place", "document", "length"),
)


def differences(fresh: Path, stored: Path) -> pd.DataFrame:
    rows = []
    for marker in sorted(fresh.glob("**/[!.]*/run.json")):
        path = marker.parent.relative_to(fresh)
        old = read_result(stored / path).tables if (stored / path).is_dir() else {}
        for name, table in read_result(marker.parent).tables.items():
            change = _compare(table, old[name]) if name in old else "not among the stored results"
            rows.append([path.as_posix(), name, change])
    return pd.DataFrame(rows, columns=["result", "table", "largest difference"])


def report(table: pd.DataFrame) -> str:
    return "\n".join(
        [
            "# What was measured again",
            "",
            "The chapters that use these results were drawn from the new measurements, which lie",
            "in the site's `recomputed` folder. Each is compared here with the book's stored one.",
            "",
            "| Result | Table | Largest difference |",
            "|---|---|---|",
            *(f"| `{path}` | {name} | {change} |" for path, name, change in table.to_numpy()),
        ]
    )


def _compare(new: pd.DataFrame, old: pd.DataFrame) -> str:
    labels = new.select_dtypes(exclude="number").columns
    keys = [key for key in (*labels, *_KEYS) if key in new and key in old]
    new, old = new.set_index(keys), old.set_index(keys)
    notes = []
    if unmatched := len(new.index.symmetric_difference(old.index)):
        notes.append(f"{unmatched:,} rows are in only one of the two")
    if columns := list(new.columns.symmetric_difference(old.columns)):
        notes.append(f"only one has {', '.join(columns)}")
    new, old = new.align(old, join="inner")
    if undefined := int((new.isna() != old.isna()).to_numpy().sum()):
        notes.append(f"{undefined:,} values are defined in only one")
    gaps = (new - old).abs().max().dropna()
    if gaps.any():
        notes.insert(0, f"{gaps.max():.2g} in `{gaps.idxmax()}`")
    return "; ".join(notes) or "none"
