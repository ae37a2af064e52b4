"""Each chapter hands in its verdicts as it runs, and the site collects them on one page."""

import html
import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from wordgeom.book.markdown import markdown_table
from wordgeom.book.page import files_folder, with_minus_signs
from wordgeom.book.verdict_tables import Entry, badge
from wordgeom.studies.results import write_table

# A chapter that is not listed here is about Ethayarajh's paper.
_PAPER_OF = {
    "rnnlm_analogies": "Mikolov",
    "relation_similarity": "Mikolov",
    "layer_probes": "Jawahar",
}
PAPERS = ["Ethayarajh", "Mikolov", "Jawahar"]
_NO_VERDICT = "A quick build gives no verdict."


def hand_in(chapter: str, entries: Iterable[Entry]) -> None:
    if folder := files_folder():
        paper = _PAPER_OF.get(chapter, PAPERS[0])
        rows = [{"paper": paper, "chapter": chapter, **entry._asdict()} for entry in entries]
        (folder / f"{chapter}.verdicts").write_text(json.dumps(rows), encoding="utf-8")


def collected(folder: Path, chapters: list[str]) -> dict[str, str]:
    """The page's tables, by paper. What was handed in becomes scoreboard.csv."""
    rows = []
    for path in filter(Path.exists, (folder / f"{name}.verdicts" for name in chapters)):
        rows += json.loads(path.read_text(encoding="utf-8"))
        path.unlink()
    if not rows:
        return {"summary": _NO_VERDICT, **dict.fromkeys(PAPERS, _NO_VERDICT)}
    board = pd.DataFrame(rows)
    write_table(board, folder / "scoreboard.csv")
    tables = {paper: _claims(board[board["paper"] == paper]) for paper in PAPERS}
    download = (
        '<p class="downloads">Download <a href="../files/scoreboard.csv" download>CSV</a></p>'
    )
    return {"summary": f"{_summary(board)}\n\n{download}", **tables}


def _summary(board: pd.DataFrame) -> str:
    counts = pd.crosstab(board["verdict"], board["paper"]).reindex(columns=PAPERS, fill_value=0)
    order = board["verdict"].value_counts().index
    rows = [[badge(verdict), *counts.loc[verdict]] for verdict in order]
    return markdown_table(["Verdict", *PAPERS], rows)


def _claims(board: pd.DataFrame) -> str:
    rows = []
    for row in board.itertuples():
        subject = f" (**{_text(row.subject)}**)" if row.subject else ""
        claim = f"[{_text(row.claim)}](../notebooks/{row.chapter}.ipynb#verdict)"
        released = f"<br><small>released: {_text(row.released)}</small>" if row.released else ""
        rows.append(
            [claim + subject, _text(row.quoted), _text(row.ours) + released, badge(row.verdict)]
        )
    return markdown_table(["Claim", "Paper (quoted)", "Ours", "Verdict"], rows)


def _text(text: str) -> str:
    return html.escape(with_minus_signs(text), quote=False)
