"""`track` and `GeometryCallback`: one table of a model's layers over the steps of its training."""

import inspect
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from math import isfinite
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
import transformers

from wordgeom.errors import WordgeomError, first_line, notify
from wordgeom.geometry.measure import Measurement, measuring_options
from wordgeom.models.loading import load_model
from wordgeom.models.reading import require_enough_words
from wordgeom.models.sources import ModelLike, resolve
from wordgeom.options import Options
from wordgeom.paths import user_path
from wordgeom.plot import picture_of_steps
from wordgeom.results import Result, provenance, read_result
from wordgeom.store import export, require_exportable
from wordgeom.text.corpora import CorpusLike, corpus_path, load_corpus

_LOGGED = ("random_cosine", "self_sim_adjusted", "intra_sim_adjusted", "effective_rank")


def track(
    checkpoints: ModelLike | Sequence[ModelLike] | Mapping[int, ModelLike],
    corpus: CorpusLike = "sts",
    out: str | Path | None = None,
    *,
    tokenizer: Any = None,
    **options: Any,
) -> Result:
    """Measure each checkpoint of a run. The `Result` has the frame `steps`.

    `checkpoints` is a folder of `checkpoint-N` folders, a list of models, or a dictionary from step
    to model. `tokenizer` is a name, a folder or an object, for checkpoints that were saved without
    one. `options` are those of `measure`. With `out`, the table and a picture are written after
    every step. A run that was interrupted goes on from the steps that are in the cache.
    """
    own, chosen = measuring_options(options)
    folder = _out_folder(out, corpus)
    models = _by_step(checkpoints)
    first = Measurement.of(next(iter(models.values())), corpus, chosen)
    first = replace(first, own=own, tokenizer=_opened(tokenizer, chosen), prepared={})
    jobs = {step: first.with_model(model) for step, model in models.items()}
    for job in jobs.values() if tokenizer is None else ():
        _require_a_tokenizer(job)
    done = {step: job.cached() for step, job in jobs.items() if job.from_the_cache()}
    for step in [step for step in jobs if step not in done]:
        done[step] = jobs[step].cached()
        if len(done) < len(jobs):
            _written(_joined(done), folder)
    return _written(_joined(done), folder)


class GeometryCallback(transformers.TrainerCallback):
    """Measures a model while transformers' `Trainer` trains it, and changes nothing in the run.

    Make it as `GeometryCallback(corpus, tokenizer=None, every=500, at=(), out=None, **options)`. It
    measures at the start, after each `every` steps, after the steps in `at`, and at the end. The
    main measures go through the Trainer to its loggers, as `geometry/MEASURE/layer_N`.
    `tokenizer` is the Trainer's own by default, and `out` and `options` are those of `track`.
    """

    def __init__(
        self,
        corpus: CorpusLike,
        tokenizer: Any = None,
        every: int = 500,
        at: Iterable[int] = (),
        out: str | Path | None = None,
        **options: Any,
    ) -> None:
        if type(every) is not int or every < 1:
            raise WordgeomError(f"every is a whole number of steps, from 1, not {every!r}")
        self._own, self._options = measuring_options(options)
        self._every, self._at, self._folder = every, set(at), _out_folder(out, corpus)
        self._corpus = load_corpus(corpus, self._options)
        require_enough_words(self._corpus, self._options)
        self._tokenizer = _opened(tokenizer, self._options)
        self._steps = pd.DataFrame(columns=["step", "layer"])

    @property
    def steps(self) -> pd.DataFrame:
        """The table so far: `step`, and then the columns of `layers.csv`."""
        return self._steps

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not state.is_world_process_zero:
            return
        tokenizer = given.get("processing_class") if self._tokenizer is None else self._tokenizer
        if tokenizer is None:
            raise WordgeomError("the Trainer has no tokenizer; give one to GeometryCallback")
        source = resolve(load_model(given["model"], tokenizer=tokenizer))
        self._job = Measurement(source, self._corpus, self._options, self._own, prepared={})
        if state.global_step and self._folder and (self._folder / "steps.csv").exists():
            self._steps = read_result(self._folder).steps  # the run has resumed
        self._steps = self._steps[self._steps["step"] < state.global_step]
        self._measure(state.global_step, control)
        self._job = replace(self._job, quiet=True)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        step = state.global_step
        due = step % self._every == 0 or step in self._at or step >= state.max_steps
        if state.is_world_process_zero and (due or control.should_training_stop):
            try:
                self._measure(step, control)
            except (WordgeomError, OSError) as error:  # a training run is worth more than a row
                notify(f"step {step:,} was not measured: {first_line(error)}")

    def _measure(self, step: int, control: Any) -> None:
        found = _joined({step: self._job.run()})
        earlier = [self._steps] if len(self._steps) else []
        self._steps = pd.concat([*earlier, found.steps], ignore_index=True)
        table = found.steps.set_index("layer")[
            [*_LOGGED, *self._own.of_words, *self._own.of_layers]
        ]
        logs = {f"geometry/{name}/layer_{n}": v for (n, name), v in table.stack().items()}
        should_log = control.should_log  # logging clears it, and the Trainer's own entry is due
        _running_trainer().log({name: value for name, value in logs.items() if isfinite(value)})
        control.should_log = should_log
        _written(Result({"steps": self._steps}, found.run), self._folder)


def _running_trainer() -> Any:
    """A callback is not told its Trainer, and changing `logs` would come after the loggers ran."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), transformers.Trainer):
        frame = frame.f_back
    if frame is None:
        raise WordgeomError(
            "GeometryCallback is for transformers' Trainer; elsewhere, call measure"
        )
    return frame.f_locals["self"]


def _by_step(given: Any) -> dict[int, ModelLike]:
    if isinstance(given, Mapping):
        if not all(isinstance(step, Integral) for step in given):
            raise WordgeomError("the keys of a dictionary of checkpoints are their steps")
        steps, models = list(given), list(given.values())
    else:
        several = isinstance(given, Iterable) and not isinstance(given, str)
        models = [found for one in (given if several else [given]) for found in _inside(one)]
        steps = list(map(_step_of, models))
        if all(step is None for step in steps):
            steps = list(range(len(models)))
    if not models:
        raise WordgeomError("there is no checkpoint to track")
    for step, model in zip(steps, models, strict=True):
        if step is None or steps.count(step) > 1:
            fault = "has no step" if step is None else f"is not alone at step {step}"
            raise WordgeomError(
                f"{model} {fault}. Track one run at a time, in folders called checkpoint-N; in "
                "Python, a dictionary can give each model its step."
            )
    return dict(sorted(zip(map(int, steps), models, strict=True)))


def _inside(given: Any) -> list[ModelLike]:
    """The checkpoints of a run's folder, or else the one model that it is."""
    if not isinstance(given, str | Path) or not (folder := user_path(given)).is_dir():
        return [given]
    inner = [p for p in folder.iterdir() if p.is_dir() and re.fullmatch(r"checkpoint-\d+", p.name)]
    if not inner and not any(folder.glob("*config.json")) and not any(folder.glob("*.hdf5")):
        raise WordgeomError(f"{folder} holds no checkpoint-N folders, and is no model itself")
    return [*inner] or [given]


def _step_of(model: ModelLike) -> int | None:
    if not isinstance(model, str | Path):
        return None
    path = user_path(model)
    if named := re.search(r"(?:checkpoint|ckpt|step|iter)s?[-_]?(\d+)$", path.name, re.I):
        return int(named[1])
    if (state := path / "trainer_state.json").is_file():
        return int(json.loads(state.read_text(encoding="utf-8"))["global_step"])
    return None


def _opened(tokenizer: Any, options: Options) -> Any:
    if isinstance(tokenizer, str | Path):
        source = user_path(tokenizer) if user_path(tokenizer).is_dir() else tokenizer
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                source, trust_remote_code=options.trust_remote_code
            )
        except Exception as error:  # a bad folder or name can fail with any class
            raise WordgeomError(
                f"there is no tokenizer at {source}: {first_line(error)}"
            ) from error
    if tokenizer is not None and not hasattr(tokenizer, "backend_tokenizer"):
        raise WordgeomError("the tokenizer must be a fast one, or the name or folder of one")
    return deepcopy(tokenizer)  # encoding changes its padding and truncation


def _require_a_tokenizer(job: Measurement) -> None:
    source, patterns = job.source, ("tokenizer*", "vocab*", "*.model")
    saved = source.local and not (source.elmo or source.in_memory)
    if saved and not any(any(Path(source.location).rglob(pattern)) for pattern in patterns):
        raise WordgeomError(
            f"{source.name} was saved without a tokenizer; name one with --tokenizer"
        )


def _out_folder(out: str | Path | None, corpus: CorpusLike) -> Path | None:
    if out is None:
        return None
    require_exportable(user_path(out), ["steps"], corpus_path(corpus))
    return user_path(out)


def _joined(results: Mapping[int, Result]) -> Result:
    order = sorted(results)
    tables = {step: results[step].layers for step in order}
    steps = pd.concat(tables, names=["step"]).reset_index("step").reset_index(drop=True)
    last = results[order[-1]].run
    run = {name: last[name] for name in ("method_version", "model", "corpus", "options", "counts")}
    run["revisions"] = {str(step): results[step].run["model"]["revision"] for step in order}
    run["warnings"] = list(dict.fromkeys(w for s in order for w in results[s].run["warnings"]))
    return Result({"steps": steps}, run | provenance())


def _written(result: Result, folder: Path | None) -> Result:
    if folder:
        export(result, folder, {"steps.png": picture_of_steps(result)})
    return result
