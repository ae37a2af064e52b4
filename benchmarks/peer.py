"""The RNNLM's trainer beside yandex/faster-rnnlm, on the same text and cores."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import Row, Setting
from wordgeom.errors import WordgeomError
from wordgeom.options import Training
from wordgeom.text.corpora import wikipedia_paragraphs
from wordgeom.training.text import END, TrainingText
from wordgeom.training.train import new_trainer, training_text
from wordgeom.training.trainer import Point, run_to_end

DIM, PARTS, PEER_PASSES, HELD_OUT = 320, 3, 4, 10_000
SOFTMAXES = {"hierarchical softmax": [], "NCE": ["--nce", "20"]}
# Our rates fall to zero as a run ends, so each length is a run of its own.
OUR_PASSES = (1 / 4, 1 / 2, 3 / 4, 1, 1.5, 2, 3, 4)


def time_beside_peer(setting: Setting) -> Iterator[Row]:
    if setting.peer is None:
        raise WordgeomError("give --peer the path of faster-rnnlm's program, rnnlm")
    text = training_text(wikipedia_paragraphs(1 if setting.small else PARTS), Training())
    last = np.flatnonzero(text.held_out[:HELD_OUT] == END)[-1]
    text = replace(text, held_out=text.held_out[: last + 1])
    ours: dict[float, Point] = {}

    def after(passes: float) -> Point:
        if passes not in ours:
            ours[passes] = _our_run(text, passes, setting)
        return ours[passes]

    for name, flags in SOFTMAXES.items():
        perplexities, seconds = np.array(_peer_passes(setting.peer, text, flags)).T
        peer, best = f"faster-rnnlm, {name}", int(np.nanargmin(perplexities))
        work = f"RNN-{DIM}, one pass over {len(text.shuffled):,} tokens"
        yield Row(work, after(1)["seconds"], baseline=peer, baseline_seconds=np.median(seconds))
        reached = (p for p in map(after, OUR_PASSES) if p["perplexity"] <= perplexities[best])
        yield Row(
            f"RNN-{DIM}, to a perplexity of {perplexities[best]:.0f}",
            next(reached, {"seconds": np.nan})["seconds"],
            baseline=peer,
            baseline_seconds=seconds[: best + 1].sum(),
        )


def _our_run(text: TrainingText, passes: float, setting: Setting) -> Point:
    sample = int(min(1, passes) * len(text.shuffled))
    options = Training(DIM, max(1, passes), max_tokens=sample, device=str(setting.device))
    trainer = new_trainer("rnnlm", text, options.for_method("rnnlm"))
    with tempfile.TemporaryDirectory() as folder:
        return run_to_end(trainer, text.held_out, Path(folder, "checkpoint"), "rnnlm")[-1]


def _peer_passes(program: Path, text: TrainingText, flags: list[str]) -> list[list[float]]:
    """Give the held-out perplexity after each pass, and the pass's seconds of training."""
    with tempfile.TemporaryDirectory() as folder:
        for name, ids in ("train", text.shuffled), ("valid", text.held_out):
            # Words go by number, so that both read the same tokens.
            spelt = ("\n" if number == END else f"w{number} " for number in ids.tolist())
            Path(folder, name).write_text("".join(spelt), encoding="ascii")
        command = [str(program.resolve()), "--rnnlm", "model", "--train", "train"]
        command += ["--valid", "valid", "--hidden", str(DIM), "--hidden-type", "sigmoid"]
        command += ["--threads", str(torch.get_num_threads()), "--show-progress", "0", *flags]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as peer:
            reports = map(
                re.compile(r"valid: +(\S+) +elapsed: ([\d.]+)s").search, peer.stderr or ()
            )
            found = [
                [2 ** float(m[1]), float(m[2])] for m in islice(filter(None, reports), PEER_PASSES)
            ]
            peer.kill()
    if not found:
        raise WordgeomError(f"{program} reported no pass over the text; is it faster-rnnlm?")
    return found
