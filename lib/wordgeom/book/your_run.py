"""The "Your run" section of a chapter. It is all generated, so nothing in it can be untrue."""

import pandas as pd
from matplotlib.figure import Figure

from wordgeom.book import draw
from wordgeom.book.claims import applies_to, word_ranks
from wordgeom.book.page import files_folder, links, show_table, show_text
from wordgeom.book.reader_runs import labels_of
from wordgeom.book.theme import reader_look
from wordgeom.book.verdict_tables import finding_cell
from wordgeom.book.verdicts import Claim
from wordgeom.studies.results import Result, write_result


class YourRun:
    def __init__(self, results: list[Result], references: list[Result], quick: bool) -> None:
        self.runs = dict(zip(labels_of(list(map(draw.model_of, results))), results, strict=True))
        measured = {result.run["key"] for result in results}
        self.references = [result for result in references if result.run["key"] not in measured]
        self.quick = quick

    def __bool__(self) -> bool:
        return bool(self.runs)

    def describe(self) -> None:
        rows = []
        for number, (label, result) in enumerate(self.runs.items(), 1):
            run = result.run
            row = {
                "model": label,
                "measured part": run["model"]["kind"],
                "corpus": run["corpus"]["name"],
                "sentences": run["counts"]["sentences"],
                "words": run["counts"]["words"],
            }
            if folder := files_folder():
                (folder / f"run-{number}").mkdir(exist_ok=True)
                write_result(result, folder / f"run-{number}")
                files = [f"run-{number}/{name}" for name in ("layers.csv", "words.csv", "run.json")]
                row["download"] = links(files, lambda file: file.name)
            rows.append(row)
        show_table(pd.DataFrame(rows, dtype=object).infer_objects())
        for label, result in self.runs.items():
            for warning in result.run["warnings"]:
                show_text(f"Warning for {label}: {warning}")

    def figure(self, columns: dict[str, str]) -> Figure:
        """A panel for each measure, given as column: label."""
        everything = [*self.runs.values(), *self.references]
        relative = len({result.run["model"]["depth"] for result in everything}) > 1
        across = min(2, len(columns))
        down = -(-len(columns) // across)
        height = 2.6 * down + 0.3 + 0.2 * len(everything)
        figure, grid = draw.panels(down, across, height, squeeze=False)
        for axes, (column, title) in zip(grid.flat, columns.items(), strict=True):
            lines = []
            for index, (label, result) in enumerate(self.runs.items()):
                look = reader_look(_legend(label, result), index)
                lines.append(draw.curve(axes, result, column, look, relative, zorder=3))
            for result in self.references:
                label = _legend(draw.label_of(result), result)
                lines.append(
                    draw.curve(axes, result, column, None, relative, label=label, linewidth=1.2)
                )
            draw.include(axes, 0, 0.05)
            draw.zero_line(axes)
            axes.set_ylabel(title)
        draw.legend_below(figure, lines, columns=1)
        return figure

    def layers(self, columns: dict[str, str]) -> pd.DataFrame:
        tables = [result.layers.assign(model=label) for label, result in self.runs.items()]
        return pd.concat(tables)[["model", "layer", *columns]].rename(columns=columns)

    def extreme_words(self, count: int = 10) -> pd.DataFrame:
        rows = []
        for label, result in self.runs.items():
            words = word_ranks(result.words)["word"].tolist()
            shown = max(1, min(count, len(words) // 2))
            rows.append([label, ", ".join(words[:shown]), ", ".join(words[::-1][:shown])])
        return pd.DataFrame(rows, columns=["model", "least self-similar", "most self-similar"])

    def check(self, claims: list[Claim]) -> None:
        if self.quick:
            show_text("A quick build checks no claim.")
            return
        rows = [
            [f"{claim.number}. {claim.statement}", label, finding_cell(claim.test(result))]
            for claim in claims
            for label, result in self.runs.items()
            if applies_to(claim, result)
        ]
        show_table(
            pd.DataFrame(rows, columns=["the paper's claim", "model", "in your run"], dtype=object)
        )


def _legend(label: str, result: Result) -> str:
    text = draw.shortened(f"{label} on {result.run['corpus']['name']}", 70)
    return f"{text} (measured, {draw.source_of(result)})"
