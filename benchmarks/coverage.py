"""How often the intervals of flare fits hold the truth."""

from functools import partial

import jax
import numpy as np

from benchmarks.harness import Case, Workload
from jaxtopo import xray
from jaxtopo.xray import simulation
from jaxtopo.xray.loop_space import loop_at, loop_space, point_of
from jaxtopo.xray.presets import PRESETS

_SIMULATORS = {"paper": simulation.paper_flare, "stix": simulation.stix_flare}
_LEVELS = {0.6827: 1.0, 0.95: 1.96}


def simulated(preset, count=2000, seed=2027):
    """Return true loops, and one observation that holds them all."""
    keys = jax.random.split(jax.random.key(seed), count)
    truth, values, sigma = jax.device_get(jax.jit(jax.vmap(_SIMULATORS[preset]))(keys))
    return truth, xray.Observation(PRESETS[preset].uv, values, sigma)


def coverage(truth, fit):
    """Return, for each parameter, the percentage of one-sigma and of 95% intervals that cover.

    The angle and the curvature count only where the true eccentricity is above 2.
    """
    best = fit.sources[0]
    lifted = loop_space(PRESETS["stix"]).lift(point_of(truth), point_of(best))
    true, hits = np.array(loop_at(lifted)), []
    for level, sigmas in _LEVELS.items():
        reach = sigmas * np.array(fit.errors[0])
        ends = (
            (end[0] for end in fit.interval(level)) if fit.samples else (best - reach, best + reach)
        )
        low, high = map(np.array, ends)
        hits.append((low <= true) & (true <= high))
    return {
        name: 100
        * hit[:, truth.eccentricity > (2 if name in ("angle", "curvature") else -1)].mean(1)
        for name, hit in zip(best._fields, np.stack(hits, axis=1), strict=True)
    }


def _fits(preset, samples):
    truth, observation = simulated(preset)
    run = partial(xray.fit, observation, "loop", preset=preset, samples=samples, progress=False)
    return Workload(run, len(truth.x), partial(coverage, truth))


CASES = [
    Case(f"Coverage (%), 2,000 flares, {preset} preset", contender, partial(_fits, preset, samples))
    for preset in _SIMULATORS
    for contender, samples in (("jaxtopo", 0), ("jaxtopo, `samples=256`", 256))
]
