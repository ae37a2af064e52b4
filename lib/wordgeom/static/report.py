"""The table of scores as `wordgeom evaluate` prints it."""

from math import isnan

import pandas as pd


def score_report(table: pd.DataFrame) -> str:
    blocks = []
    for name, scores in table.groupby("vectors", sort=False):
        rows = [["benchmark", "metric", "score", "95% interval", "covered", "score_all", ""]]
        rows += [
            [
                row.benchmark if row.category == "all" else f"  {row.category}",
                row.metric,
                "undefined" if isnan(row.score) else f"{row.score:.3f}",
                "" if isnan(row.low) else f"{row.low:.3f} to {row.high:.3f}",
                f"{row.covered:,} of {row.total:,}",
                "" if isnan(row.score_all) else f"{row.score_all:.3f}",
                row.note,
            ]
            for row in scores.itertuples()
        ]
        blocks.append(f"{name}\n{_aligned(rows)}")
    terms = dict.fromkeys(term for policy in table["policy"] for term in policy.split())
    return "\n\n".join([*blocks, f"policy: {' '.join(terms)}"])


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<<>>>><"
    return "\n".join(
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    )
