"""Claims and their outcomes, laid out for a page."""

import html
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from wordgeom.book.claims import applies_to
from wordgeom.book.page import Markup, with_minus_signs
from wordgeom.book.theme import look_of
from wordgeom.book.verdicts import Claim, Finding, Outcome, verdict
from wordgeom.studies.results import Result


class Entry(NamedTuple):
    """A row of the scoreboard."""

    claim: str
    subject: str  # the model or formula, where a claim has several
    quoted: str
    ours: str
    verdict: str
    released: str = ""

    @classmethod
    def of(cls, claim: str, quoted: str, finding: Finding, subject: str = "") -> "Entry":
        return cls(claim, subject, quoted, finding.evidence, str(finding.outcome))


def finding_cell(finding: Finding) -> Markup:
    evidence = html.escape(with_minus_signs(finding.evidence))
    return Markup(f"{badge(str(finding.outcome))}<br><small>{evidence}</small>")


def paper_verdicts(
    claims: list[Claim], author: Mapping[str, Result], ours: Mapping[tuple[str, str], Result]
) -> tuple[pd.DataFrame, list[Entry]]:
    """`ours` is keyed by model and protocol. A model that is not in it has no verdict of ours."""
    rows, entries = [], []
    for claim in claims:
        statement = f"{claim.number}. {claim.statement}"
        for index, model in enumerate(claim.models):
            findings: list[Finding | None] = [claim.test(author[model])]
            if (model, "standard") in ours:
                released, standard = (claim.test(ours[model, p]) for p in ("released", "standard"))
                findings += [released, standard]
                decision = verdict(standard.outcome, released.outcome)
            else:
                findings += [None, None]
                decision = "author's data only"
            texts, label = list(map(marked, findings)), look_of(model).label
            rows.append(["" if index else statement, label, *map(_small, texts), badge(decision)])
            entries.append(Entry(statement, label, texts[0], texts[2], decision, texts[1]))
    columns = ["claim", "model", "author (quoted)", "released", "standard", "verdict"]
    return pd.DataFrame(rows, columns=columns, dtype=object), entries


def beside_quoted(entries: list[Entry]) -> pd.DataFrame:
    """For a paper that has no protocols."""
    rows = [
        [
            f"{entry.claim} ({entry.subject})" if entry.subject else entry.claim,
            *map(_small, (entry.quoted, entry.ours)),
            badge(entry.verdict),
        ]
        for entry in entries
    ]
    return pd.DataFrame(
        rows, columns=["claim", "paper (quoted)", "measured here", "verdict"], dtype=object
    )


def carried_over(claims: list[Claim], results: Mapping[str, Result]) -> pd.DataFrame:
    """A row for each claim that applies to these runs, and a column for each run."""
    rows = [
        [
            f"{claim.number}. {claim.statement}",
            *(finding_cell(claim.test(r)) for r in results.values()),
        ]
        for claim in claims
        if all(applies_to(claim, result) for result in results.values())
    ]
    return pd.DataFrame(rows, columns=["claim", *results], dtype=object)


def marked(finding: Finding | None) -> str:
    if finding is None:
        return ""
    mark = {Outcome.HOLDS: "✓", Outcome.FAILS: "✗"}.get(finding.outcome, "?")
    return f"{mark} {finding.evidence}"


def badge(text: str, kind: str | None = None) -> Markup:
    kind = kind or {"holds": "holds", "does not hold": "fails"}.get(text, "mixed")
    return Markup(f'<span class="verdict {kind}">{html.escape(text)}</span>')


def _small(text: str) -> Markup:
    return Markup(f"<small>{html.escape(with_minus_signs(text))}</small>")
