import re
import subprocess
import sys
from dataclasses import fields

import pytest

import wordgeom
from wordgeom.cli import main
from wordgeom.options import Options, Recipe, Scoring, Training
from wordgeom.site.commands import commands_reference


def test_measure_prints_the_layers_and_keeps_progress_off_stdout(models, corpus, tmp_path, capsys):
    assert (
        main(["measure", str(models["bpe"]), "--corpus", str(corpus), "--out", str(tmp_path)]) == 0
    )
    printed = capsys.readouterr()
    header, *rows = (line.split() for line in printed.out.splitlines())
    assert header[:3] == ["layer", "random_cosine", "self_sim"]
    assert [name for name in header if "mev" in name] == [
        "mev_centred",
        "mev_centred_matched_adjusted",
    ]
    expected = wordgeom.read_result(tmp_path).layers["self_sim"]
    assert [float(row[2]) for row in rows] == pytest.approx(list(expected), abs=5e-4)
    assert "100%" in printed.err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "required"),
        ("measure {model} --corpus sampel", "neither a file nor one of sts"),
        ("measure {model} --corpus {folder}", "is a folder"),
        ("measure {model} --corpus {corpus} --min-contexts 500", "occurs in 500 different"),
        ("measure {model} --corpus {corpus} --min-contexts 1", "at least 2"),
        ("measure {model} --corpus {corpus} --layers 9", "has layers 0 to 3"),
        ("measure {model} --corpus {corpus} --layers 3-1", "is not like"),
        ("measure {model} --corpus {corpus} --device gpu", "no device 'gpu'"),
        ("measure {model} --corpus {corpus} --scratch-gb 0", "too small"),
        ("measure {model} --corpus {corpus} --scratch-gb nan", "at least 0"),
        ("measure {model} --corpus {corpus} --protocol released", "author's recipe"),
        ("measure {model} --protocol released --pooling last", "fixes --pooling"),
        ("measure {model} --corpus {corpus} --out {corpus}", "is a file"),
        ("measure {model} --corpus {corpus} --revision v2", "for models on Hugging Face"),
        ("measure {model} --corpus sample --column text", "is for tables"),
        ("measure {model} --start-token bos", "auto, none or a special token"),
        ("measure {model} --corpus {corpus} --start-token <s>", "no special token '<s>'"),
        ("measure {model} --pool last", "unrecognized arguments"),
        ("measure {corpus} --corpus {corpus}", "give the folder"),
        ("probe {model} --task bshif", "did you mean"),
        ("probe {model} --size huge", "full, small, tiny"),
        ("probe {model} --max-sentences 9", "use --size"),
        ("fetch st", "did you mean 'sts'"),
        ("build --recompute self_similarty", "did you mean 'self_similarity'"),
        ("build --quick --recompute", "leave out --recompute"),
        ("build --out {folder}", "did not build"),
        ("build --out .", "you are in it"),
        ("build --out {folder}/site --model ./nowhere --corpus {corpus}", "no folder ./nowhere"),
    ],
)
def test_a_mistake_gives_its_cause_and_status_2(models, corpus, capsys, command, cause):
    places = {"model": models["bpe"], "corpus": corpus, "folder": corpus.parent}
    assert main([word.format(**places) for word in command.split()]) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert len(printed.err.splitlines()) <= 2
    assert not printed.out


def test_python_callers_get_the_same_checks():
    with pytest.raises(wordgeom.WordgeomError, match="did you mean 'pooling'"):
        wordgeom.measure("any", poolng="last")
    with pytest.raises(wordgeom.WordgeomError, match="type bool"):
        wordgeom.measure("any", trust_remote_code="false")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "wordgeom", "measure", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--min-contexts" in done.stdout
    assert not re.search("torch|pandas|numpy", done.stderr)


def test_every_flag_is_in_the_manual():
    commands = commands_reference()
    declared = [*fields(Options), *fields(Recipe), *fields(Scoring), *fields(Training)]
    assert [o.name for o in declared if f"`{'--' + o.name.replace('_', '-')}" not in commands] == []
    assert "(default: 0.3 for nnlm, rnnlm; 0.05 for cbow; 0.025 for skipgram, fasttext)" in commands
    assert "[options](#options), except `--layers`, `--document`." in commands
    assert r"\<\|endoftext\|\>" in commands
