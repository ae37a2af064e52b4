"""A probe's accuracy over layers, with resamples from which intervals and verdicts follow."""

import warnings
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch
from scipy import stats

from wordgeom.book.verdicts import Finding, Outcome, judge
from wordgeom.data.probing_tasks import KINDS
from wordgeom.data.words import seeded_rank
from wordgeom.metrics.bootstrap import resampled
from wordgeom.studies.results import Result

THIRDS = {"surface": "lowest", "syntactic": "middle", "semantic": "highest"}

# A column for each layer. Row 0 is what was measured, and each later row is a resample.
Profile: TypeAlias = pd.DataFrame


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Iterable[float]) -> "Estimate":
        """A quoted value has no resamples, and is its own interval."""
        value, *draws = samples
        return cls(value, *np.percentile(draws or [value], [2.5, 97.5]))

    def above_zero(self) -> Finding:
        value, low, high = (f"{100 * end:+z.1f}" for end in self)
        evidence = value if low == high == value else f"{value} ({low} to {high})"
        return Finding(judge(self.low, self.high, above=0), evidence)


def profiles(result: Result) -> dict[str, Profile]:
    """Documents are resampled, in the same way for every layer and model."""
    found = {}
    for task, answers in result.tables["answers"].groupby("task", sort=False):
        right = answers.filter(like="layer_")
        counts = torch.tensor(np.column_stack([answers["items"], right]), dtype=torch.float64)
        samples = counts.sum(dim=0, keepdim=True)
        if len(counts) > 1:
            draws = resampled(counts.__rmatmul__, len(counts), seeded_rank(0, task))
            samples = torch.cat([samples, draws])
        layers = [int(name.removeprefix("layer_")) for name in right]
        found[str(task)] = Profile((samples[:, 1:] / samples[:, :1]).numpy(), columns=layers)
    return found


def quoted_profiles(table: pd.DataFrame) -> dict[str, Profile]:
    return {task: table[[task]].T.reset_index(drop=True) for task in table}


def by_kind(tasks: Mapping[str, Profile]) -> dict[str, Profile]:
    """The mean over each kind's tasks."""
    groups = {kind: [tasks[t] for t in names if t in tasks] for kind, names in KINDS.items()}
    return {kind: pd.concat(some).groupby(level=0).mean() for kind, some in groups.items() if some}


def accuracy_table(tasks: Mapping[str, Profile]) -> pd.DataFrame:
    return pd.DataFrame(
        {"task": task, "layer": layer, **Estimate.of(profile[layer])._asdict()}
        for task, profile in tasks.items()
        for layer in profile
    )


def in_third(profile: Profile, third: str, depth: int) -> np.ndarray:
    """Which columns lie in it. Layer 0 lies in none."""
    number = np.ceil(3 * profile.columns.to_numpy(dtype=int) / depth)
    return np.asarray(number == 1 + list(THIRDS.values()).index(third))


def peaks_in(profile: Profile, third: str, depth: int) -> Finding:
    """The best layer of that third, less the best of the others, in points of accuracy."""
    profile = profile.drop(columns=0, errors="ignore")
    inside = in_third(profile, third, depth)
    if inside.all() or not inside.any():
        return Finding(Outcome.UNTESTABLE, "needs layers in that third and outside it")
    lead = profile.loc[:, inside].max(axis=1) - profile.loc[:, ~inside].max(axis=1)
    outcome, evidence = Estimate.of(lead).above_zero()
    return Finding(outcome, f"layer {profile.iloc[0].idxmax()}; {evidence}")


def agreement(ours: Profile, published: pd.Series) -> Estimate:
    """Spearman's correlation over the layers that both have."""
    layers = ours.columns.intersection(published.index)
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        rho = ours[layers].rank(axis=1).corrwith(published[layers].rank(), axis=1)
    return Estimate.of(rho.fillna(0))
