"""Serving a job from a checkpoint, if nothing that it depends on has changed."""

import logging
from dataclasses import replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from bayespp._core.errors import ModelError
from bayespp._core.files.checkpoints import warn_of_damage
from bayespp._core.files.digests import digest
from bayespp._inference.engines import draws_of, graph_of
from bayespp._inference.fitting import model_of, sampled_fit, wants_closed_form
from bayespp._pymc.model.fingerprint import fingerprint
from bayespp._selection.checkpoints import records
from bayespp._selection.job import Job, Settings
from bayespp._selection.score import Score

_LIBRARIES = ("bayespp", "pymc", "pytensor", "nutpie", "arviz-stats", "numpy", "scipy")


@cache
def _software() -> str:
    """The source counts too, since a checkout changes while its version number stays."""
    source = sorted(Path(__file__).parents[2].rglob("*.py"))
    return digest([metadata.version(x) for x in _LIBRARIES], [path.read_bytes() for path in source])


def _keep(path: Path, score: Score) -> None:
    try:
        records.save(score, path)
    except (ModelError, ValueError, TypeError) as error:  # the run is worth more than its copy
        logging.getLogger("bayespp").warning("bayespp: no checkpoint was kept. %s", error)


def resumable[S: Score](
    job: Job[S], kind: type[S], source: Any, settings: Settings, seed: Any
) -> Job[S]:
    """A record's name is a hash of all that its score depends on, so a stale one is never found."""
    assert settings.checkpoint
    if wants_closed_form(model_of(source), settings.method):
        return job
    graph, fit = graph_of(source), sampled_fit(source)
    if graph.cost.calls_are_dear:  # its calls are kept instead, as they are made
        return job
    draws = fit and (draws_of(fit).free, fit.method, list(map(str, fit.diagnostics)))
    notes = list(
        map(str, (*graph.model._family.data_notes(), *graph.model._family.evidence_notes()))
    )
    asked = kind.__name__, replace(settings, checkpoint=None), job.held_out, seed
    name = digest(_software(), fingerprint(graph), notes, draws, asked)
    if (path := settings.checkpoint / f"{name[:40]}.json").exists():
        try:
            score = records.load(kind, path, graph, job.signature)
            return replace(job, run=lambda _: score, quick=True)
        except (OSError, ValueError, KeyError, TypeError) as error:
            warn_of_damage(path, error)
    return replace(job, keep=partial(_keep, path))
