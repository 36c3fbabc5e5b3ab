"""NUTS on many subsets of the rows, with one compilation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.mcmc.samplers import quiet
from bayespp._pymc.mcmc.traces import group, points_last
from bayespp._pymc.mcmc.units import natural_units
from bayespp._pymc.model.expressions import substitute, total
from bayespp._pymc.model.pointwise import Pointwise

OPTIONS = ("draws", "tune", "chains", "cores", "target_accept")


class Refitter:
    """The density becomes a model of one flat vector, and the rows to keep become its data."""

    def __init__(self, pointwise: Pointwise) -> None:
        import nutpie  # which takes a second to load

        layout = pointwise.graph.layout
        self._centre, self._scales = natural_units(pointwise.graph)
        with pm.Model(model=None) as model:
            start = np.where(self._scales == 1, layout.start - self._centre, 0)
            point = pm.Flat("point", shape=layout.dimension, initval=start)
            point = self._centre + self._scales * point
            kept = pm.Data("kept", np.ones(pointwise.rows))
            values = {
                p.value: p.value.type.filter_variable(
                    point[layout.slices[p]].reshape(p.start.shape).astype(p.value.type.dtype)
                )
                for p in layout.parameters
            }
            density = total(pointwise.keeping(kept).terms.values())
            pm.Potential("density", substitute([density], values)[0])
        # With fast math, fresh and cached code round differently, so a seed would not repeat.
        with quiet(), pytensor.config.change_flags(numba__fastmath=False):
            self._compiled = nutpie.compile_pymc_model(model)

    def sample(self, kept: Array, seed: int, options: Mapping[str, Any]) -> tuple[Array, Any]:
        """Return the unconstrained draws, and the sampler's statistics."""
        import nutpie

        compiled = self._compiled.with_data(kept=kept.astype(float))
        settings = {"chains": 4, "seed": seed, "progress_bar": False, "save_warmup": False}
        try:
            trace = nutpie.sample(compiled, **(settings | dict(options)))
        except (ValueError, TypeError, RuntimeError) as error:
            reason = " ".join(str(error).split("Stack backtrace")[0].split())[:300]
            raise ModelError(f"NUTS failed: {reason}") from error
        points = points_last(group(trace, "posterior")["point"])
        return self._centre[:, None] + self._scales[:, None] * points, trace["sample_stats"]
