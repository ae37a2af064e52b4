"""The tables that the scoreboard and the performance page are given."""

import pandas as pd

from wordgeom.book import chapter
from wordgeom.book.claims import GAP_COLUMNS
from wordgeom.book.parameters import FILES
from wordgeom.site import tables as timings
from wordgeom.site.scoreboard import scoreboard_tables
from wordgeom.storage.results import Result, write_result

GAPS = pd.DataFrame([["1 < 2", "layer 1", 0.5, 0.52, 0.05]], columns=GAP_COLUMNS)


def record(name, claim, shown_in="fig-self", **more):
    chapter.begin(name)
    chapter.verdict(
        claim, shown_in=shown_in, gaps=GAPS, tests={"BERT": False}, because="It is -3.", **more
    )


def test_each_chapters_verdicts_reach_their_papers_table(tmp_path, monkeypatch):
    monkeypatch.setenv(FILES, str(tmp_path))
    record("self_similarity", "It falls")
    for number in range(2):
        record("layer_probes", f"{number} < 3", scale="Small tasks.")
    tables = scoreboard_tables(tmp_path, ["self_similarity", "rnnlm", "layer_probes"])

    assert "It falls" in tables["Ethayarajh"]
    assert tables["Jawahar"].count("&lt; 3") == tables["Jawahar"].count("Small tasks.") == 2
    assert "It falls" not in tables["Jawahar"] + tables["Mikolov"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["conclusions.csv", "gaps.csv"]
    assert len(pd.read_csv(tmp_path / "conclusions.csv")) == 3
    gaps = pd.read_csv(tmp_path / "gaps.csv")
    assert gaps[GAP_COLUMNS].to_dict("records") == GAPS.to_dict("records") * 3


def test_conclusions_are_ordered_by_chapter_and_link_to_their_evidence(tmp_path, monkeypatch):
    monkeypatch.setenv(FILES, str(tmp_path))
    record("self_similarity", "Claim 2")
    record("newer_models", "Claim 1", "#here")
    tables = scoreboard_tables(tmp_path, ["newer_models", "self_similarity"])

    first, second = tables["Ethayarajh"].splitlines()[2:]
    assert first.startswith("| Claim 1 ([table](../notebooks/newer_models.ipynb#here)) |")
    assert second.startswith("| Claim 2 ({numref}`fig-self`) |")
    assert first.index("1 &lt; 2") < first.index("It is −3.")
    saved = pd.read_csv(tmp_path / "conclusions.csv")
    assert saved[["reproduces", "holds"]].to_numpy().tolist() == [["yes", "no"]] * 2


def test_timings_are_shown_as_ratios_whether_we_are_slower_or_faster(tmp_path, monkeypatch):
    rows = [["slow", 13, 1.25, "bare", 10, "s"], ["quick", 2, 0.2, "naive", 20, "s"]]
    rows.append(["counted", 7, 9, "", 0, "operations"])
    columns = ["work", "measured", "limit", "baseline", "baseline_seconds", "unit"]
    run = {"place": 0, "threads": 2, "processor": "a CPU", "versions": {"torch": "2"}}
    (tmp_path / "timings/one").mkdir(parents=True)
    write_result(
        Result({"timings": pd.DataFrame(rows, columns=columns)}, run), tmp_path / "timings/one"
    )
    monkeypatch.setattr(timings, "stored_results", lambda: tmp_path / "results")
    *_, slow, quick = timings.timings_table().splitlines()
    assert slow == "| slow | 13\xa0s | bare: 10\xa0s | 1.3× the time |"
    assert quick == "| quick | 2\xa0s | naive: 20\xa0s | 10× as fast |"
