"""Result folders, and the cache that holds them."""

import csv
import errno
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tiny
from wordgeom import WordgeomError, measure, read_result
from wordgeom.geometry.measure import Measurement
from wordgeom.results import Result
from wordgeom.store import stored

AWKWARD = [
    "null",
    "NA",
    "None",
    "nan",
    "007",
    "<b>x</b>",
    "$5",
    "{{x}}",
    "=A1+1",
    "'=A1",
    "-5",
    'a,"b',
]


def toy():
    return Result({"layers": pd.DataFrame({"layer": [0], "mev": [0.5]})}, {})


def files_in(folder):
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}


def test_the_folder_has_the_promised_columns_and_no_local_path(models, corpus, tmp_path):
    result = measure(models["bpe"], corpus, tmp_path / "out")
    assert files_in(tmp_path / "out") == {"layers.csv", "words.csv", "run.json"}
    header = {n: (tmp_path / "out" / f"{n}.csv").read_text().split("\n")[0] for n in result.tables}
    assert header["layers"].startswith("layer,random_cosine,self_sim,intra_sim,mev,mev_baseline,")
    assert header["words"] == "word,layer,contexts,self_sim,mev,mev_centred,mev_released"
    assert_frame_equal(read_result(tmp_path / "out").words, result.words)
    assert str(tmp_path.parent) not in (tmp_path / "out" / "run.json").read_text()


def test_words_stay_text(models, write, tmp_path):
    corpus = write([" ".join([*AWKWARD, word]) for word in tiny.WHOLE_WORDS])
    measure(models["bpe"], corpus, tmp_path / "out", words="whitespace")
    assert set(read_result(tmp_path / "out").words["word"]) == set(AWKWARD)
    with (tmp_path / "out" / "words.csv").open() as file:
        assert not [row for row in csv.reader(file) if row[0].startswith(("=", "-", "+", "@"))]


def test_a_run_is_reused_until_weights_text_or_method_change(tmp_path, corpus, write, monkeypatch):
    folder, runs, run = tiny.save_model("bpe", tmp_path / "model"), [], Measurement.run
    monkeypatch.setattr(Measurement, "run", lambda job: runs.append(job) or run(job))
    before = measure(folder, corpus)
    again = measure(shutil.copytree(folder, tmp_path / "copy"), corpus, batch_tokens=50)
    assert (len(runs), again.run["model"]["name"]) == (1, "copy")
    tiny.save_model("bpe", folder, seed=1)
    assert not measure(folder, corpus).layers.equals(before.layers)
    measure(folder, corpus, pooling="last")
    measure(folder, write(tiny.sentences(seed=1)))
    assert len(runs) == 4


def test_other_files_in_the_output_folder_are_safe(models, corpus, tmp_path):
    for layers in ("0", "1"):
        measure(models["bpe"], corpus, tmp_path, layers=layers)
    assert list(read_result(tmp_path).layers["layer"]) == [1]
    assert corpus.exists()
    (tmp_path / "run.json").write_text("mine")
    with pytest.raises(WordgeomError, match="is not wordgeom's"):
        measure(models["bpe"], corpus, tmp_path)
    assert (tmp_path / "run.json").read_text() == "mine"


def test_a_damaged_or_newer_folder_is_refused(tmp_path):
    stored(tmp_path / "r", "key", toy)
    (tmp_path / "r" / "layers.csv").write_text("layer,mev\n")
    with pytest.raises(WordgeomError, match="damaged"):
        read_result(tmp_path / "r")
    assert len(stored(tmp_path / "r", "key", toy).layers) == 1
    (tmp_path / "r" / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(WordgeomError, match="newer wordgeom"):
        read_result(tmp_path / "r")


def test_a_full_disk_leaves_the_earlier_result(tmp_path, monkeypatch):
    stored(tmp_path / "all" / "r", "old", toy)

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_text", full)
    with pytest.raises(OSError, match="No space"):
        stored(tmp_path / "all" / "r", "new", toy)
    assert files_in(tmp_path / "all") == {"r/layers.csv", "r/run.json"}
    assert read_result(tmp_path / "all" / "r").run["key"] == "old"


def test_two_runs_at_once_compute_once(tmp_path):
    calls = []

    def slow():
        calls.append(time.sleep(0.3))
        return toy()

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: stored(tmp_path / "r", "key", slow), range(2)))
    assert len(calls) == 1
    assert_frame_equal(results[0].layers, results[1].layers)


KILLED = """
import os, signal, sys
import wordgeom
from wordgeom import results

def write_and_die(table, path, decimals):
    path.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)

results.write_table = write_and_die
wordgeom.measure(*sys.argv[1:])
"""


def test_a_killed_run_leaves_nothing_that_the_next_does_not_clear(models, corpus, private_cache):
    out, cache = corpus.parent / "out", private_cache / "geometry"
    assert (
        subprocess.run([sys.executable, "-c", KILLED, models["bpe"], corpus, out]).returncode == -9
    )
    assert not out.exists()
    assert not files_in(private_cache / "scratch")
    assert [path.name.endswith(".draft") for path in cache.iterdir()] == [True]
    key = measure(models["bpe"], corpus, out, layers="1").run["key"]
    assert [path.name for path in cache.iterdir()] == [key]
