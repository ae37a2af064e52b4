"""A language model's whole run: progress, a learning curve, and checkpoints that outlive a kill."""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from tqdm import tqdm

from wordgeom.errors import WordgeomError, notify
from wordgeom.models.cpu_tuning import tuned_cpu
from wordgeom.models.devices import resources
from wordgeom.models.language_models import LanguageModel
from wordgeom.models.trainer import Trainer, perplexity

CHECKPOINT_VERSION = 1
SECONDS_BETWEEN_CHECKPOINTS = 120.0
# Shares of the run. The full softmax is slow, so a run that nobody watches is measured less.
_MEASURED_AT = (1 / 4, 1 / 2, 1)
_WATCHED_AT = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)

Point = dict[str, float]
Watch = Callable[[LanguageModel], Point]


@tuned_cpu()
def run(
    trainer: Trainer, held_out: np.ndarray, checkpoint: Path, label: str, watch: Watch | None = None
) -> list[Point]:
    """The learning curve, to which `watch` adds. Its times leave out the measuring."""
    curve, totals = _resume(trainer, checkpoint)
    stops = {
        math.ceil(share * trainer.updates) for share in (_WATCHED_AT if watch else _MEASURED_AT)
    }
    saved = time.monotonic()
    with tqdm(
        desc=label,
        total=trainer.updates,
        initial=trainer.done,
        unit=" steps",
        disable=trainer.done == trainer.updates,
        mininterval=0.5 if sys.stderr.isatty() else 30,
    ) as progress:
        while trainer.done < trainer.updates:
            until = min(stop for stop in (*stops, trainer.done + 100) if stop > trainer.done)
            progress.update(_advance(trainer, until, totals))
            if trainer.done in stops:
                curve.append(
                    _point(trainer, held_out, totals) | (watch(trainer.model) if watch else {})
                )
                progress.set_postfix(perplexity=f"{curve[-1]['perplexity']:.1f}", refresh=False)
            due = time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS
            if due or trainer.done == trainer.updates:
                _save(trainer, checkpoint, curve, totals)
                saved = time.monotonic()
    return curve


def _advance(trainer: Trainer, until: int, totals: Point) -> int:
    wall, cpu, steps = time.perf_counter(), time.process_time(), until - trainer.done
    losses = torch.stack([trainer.update() for _ in range(steps)]).tolist()
    if not all(map(math.isfinite, losses)):
        raise WordgeomError(f"training diverged by step {until:,}; lower --learning-rate")
    for loss in losses:  # one by one, so that the sum does not depend on where a run resumed
        totals["loss"] += loss
    totals["steps"] += steps
    totals["seconds"] += time.perf_counter() - wall
    totals["cpu_seconds"] += time.process_time() - cpu
    return steps


def _point(trainer: Trainer, held_out: np.ndarray, totals: Point) -> Point:
    point = {
        "tokens": trainer.tokens_seen,
        "sampled_loss": totals["loss"] / totals["steps"],  # since the last point
        "perplexity": perplexity(trainer.model, held_out),
        "seconds": round(totals["seconds"], 1),
        "cpu_seconds": round(totals["cpu_seconds"], 1),
        **resources(),
    }
    totals.update(loss=0, steps=0)
    return point


def _save(trainer: Trainer, path: Path, curve: list[Point], totals: Point) -> None:
    record = {"format_version": CHECKPOINT_VERSION, "curve": curve, "totals": totals}
    draft = path.with_suffix(".draft")
    try:
        save_file(trainer.tensors(), draft, {"wordgeom": json.dumps(record)})
        draft.replace(path)
    except SafetensorError as error:
        raise WordgeomError(f"cannot write the checkpoint {path}: {error}") from error
    finally:
        draft.unlink(missing_ok=True)


def _resume(trainer: Trainer, path: Path) -> tuple[list[Point], Point]:
    if not path.exists():
        return [], dict.fromkeys(("loss", "steps", "seconds", "cpu_seconds"), 0.0)
    try:
        with safe_open(path, "pt") as file:
            record = json.loads(file.metadata()["wordgeom"])
            if record["format_version"] > CHECKPOINT_VERSION:
                raise WordgeomError(f"{path} was written by a newer wordgeom; upgrade to resume")
            trainer.restore({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise WordgeomError(
            f"the checkpoint {path} is damaged; delete it to start again"
        ) from error
    if trainer.done < trainer.updates:
        notify(f"resuming at step {trainer.done:,} of {trainer.updates:,}")
    return record["curve"], record["totals"]
