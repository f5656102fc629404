"""Whole fits: of the paper's loops, and of real flares."""

import time
from functools import partial

import jax
import numpy as np

from benchmarks import numpy_peer, real
from benchmarks.forward import PAPER_BOUNDS, UV, paper_loops
from benchmarks.harness import DATA, Case, Workload
from jaxtopo import Status, xray
from jaxtopo.xray.simulation import stix_flare

# SciPy is timed on this many of the paper's loops.
_PEER_COUNT = 300


def _chi2(loops, observation):
    """Judge every contender by the NumPy model."""
    model = numpy_peer.visibilities(np.atleast_2d(loops), observation.uv)
    return np.sum(np.abs((model - observation.values) / observation.sigma) ** 2, axis=-1)


def _loops_of(fit):
    return np.stack(fit.sources[0], axis=-1)


def _paper_file():
    data = dict(np.load(DATA / "xray" / "paper_loops.npz"))
    observation = xray.Observation(data["uv"], data["noisy"], 2 * np.sqrt(data["loops"][:, 2:3]))
    return data, observation, _chi2(data["best_fit"], observation)


def _paper_network():
    data, observation, _ = _paper_file()

    def accuracy(fit):
        ours, limit = (
            np.percentile(np.abs(answer - data["loops"]), 75, axis=0)
            for answer in (_loops_of(fit), data["posterior_median"])
        )
        ratios = dict(zip(xray.Loop._fields[:5], ours / limit, strict=False))
        return {f"{name} ratio": ratio for name, ratio in ratios.items()}

    run = partial(xray.fit, observation, preset="paper", refine=False)
    return Workload(run, len(observation.values), accuracy)


def _paper_fits():
    _, observation, best = _paper_file()
    run = partial(xray.fit, observation, preset="paper")
    return Workload(
        run, len(best), lambda fit: real.reached(_chi2(_loops_of(fit), observation), best)
    )


def _paper_scipy(batch_jacobian):
    _, o, best = _paper_file()
    starts = np.random.default_rng(0).random((_PEER_COUNT, 7))

    def run():
        return [
            numpy_peer.scipy_fit(o.uv, values, sigma, *PAPER_BOUNDS, start, batch_jacobian)
            for values, sigma, start in zip(o.values, o.sigma, starts, strict=False)
        ]

    return Workload(run, _PEER_COUNT, lambda chi2: real.reached(np.array(chi2), best))


def _fresh_paper_fits(count):
    loops = paper_loops(count)
    sigma = 2 * np.sqrt(loops[:, 2:3])
    values = np.random.default_rng(1).standard_normal((count, 2 * len(UV)), "f4").view("c8")
    values *= sigma
    values += numpy_peer.visibilities(loops, UV)
    observation, some = xray.Observation(UV, values, sigma), slice(10_000)

    def accuracy(fit):
        first = xray.Observation(UV, values[some], sigma[some])
        below = _chi2(_loops_of(fit)[some], first) < _chi2(loops[some], first)
        return {"% below the truth's chi-square": 100 * below.mean()}

    def by_scipy():
        rows = zip(values, sigma, np.random.default_rng(0).random((100, 7)), strict=False)
        return [numpy_peer.scipy_fit(UV, *row[:2], *PAPER_BOUNDS, row[2], True) for row in rows]

    run = partial(xray.fit, observation, preset="paper", progress=False)
    peer = "SciPy, batched Jacobian", partial(Workload, by_scipy, 100)
    return Workload(run, count, accuracy, peer=peer)


def _simulated_stix(rows):
    truth, values, sigma = jax.vmap(stix_flare)(jax.random.split(jax.random.key(2027), 2000))
    observation = xray.Observation(xray.stix_uv()[rows], values[:, rows], sigma[:, rows])

    def accuracy(fit):
        missed = _chi2(_loops_of(fit), observation) > _chi2(np.stack(truth, -1), observation) + 1
        silent = missed & (fit.status == Status.OK)
        return {
            "% worse than the truth": 100 * missed.mean(),
            "% worse, yet ok": 100 * silent.mean(),
        }

    return Workload(partial(xray.fit, observation, progress=False), len(values), accuracy)


def _real_flares():
    observations, known = real.stix_flares()
    return observations, list(map(real.calibrated, observations)), real.best_chi2(known, "loop")


def _real_fits(one_by_one, **options):
    observations, calibrated, best = _real_flares()
    times = [[] for _ in observations]

    def singly():
        for observation, taken in zip(observations, times, strict=True):
            start = time.perf_counter()
            fit = xray.fit(observation, "loop", **options)
            taken.append(time.perf_counter() - start)
            yield fit

    def run():
        return list(singly()) if one_by_one else xray.fit(observations, "loop", progress=False)

    def accuracy(fits):
        chi2 = [_chi2(_loops_of(fit), o)[0] for fit, o in zip(fits, calibrated, strict=True)]
        slowest = {"slowest flare (ms)": 1e3 * np.median(times, axis=1).max()} if times[0] else {}
        return real.reached(np.array(chi2), best) | slowest

    return Workload(run, len(best), accuracy)


def _real_scipy(count):
    _, calibrated, best = _real_flares()
    # The flares lie near the phase centre, and the starts are told so: this favours SciPy.
    lowest, highest = [0.45, 0.45, 0.3, 0.02, 0, 0, 0], [0.55, 0.55, 0.4, 0.2, 1, 1, 1]
    starts = np.random.default_rng(0).uniform(lowest, highest, (count, 7))

    def fit(o):
        low = np.array([-100, -100, 0, 1, 0, 0, -0.1])
        high = np.array([100, 100, 3 * np.abs(o.values).max(), 200, 30, 180, 0.1])
        return min(
            numpy_peer.scipy_fit(o.uv, o.values, o.sigma, low, high, s, True) for s in starts
        )

    return Workload(
        lambda: np.array([*map(fit, calibrated)]), len(best), partial(real.reached, reference=best)
    )


_PAPER, _REAL = "Fit the 2,000 paper loops", "Fit the 94 real flares"
CASES = [
    *(
        Case(task, contender, build, needs_data=True)
        for task, contender, build in (
            (_PAPER, "jaxtopo", _paper_fits),
            (_PAPER, "jaxtopo, `refine=False`", _paper_network),
            (_PAPER, "SciPy, one start", partial(_paper_scipy, False)),
            (_PAPER, "SciPy, one start, batched Jacobian", partial(_paper_scipy, True)),
            (_REAL, "jaxtopo, one call each", partial(_real_fits, True)),
            (_REAL, "jaxtopo, one list", partial(_real_fits, False)),
            (_REAL, "jaxtopo, `extra_starts=0`", partial(_real_fits, True, extra_starts=0)),
            (_REAL, "SciPy, one start, batched Jacobian", partial(_real_scipy, 1)),
            (_REAL, "SciPy, 16 starts, batched Jacobian", partial(_real_scipy, 16)),
        )
    ),
    *(
        Case("`xray.fit`, new paper loops", f"{n:,} loops", partial(_fresh_paper_fits, n), size=n)
        for n in (10_000, 100_000, 1_000_000)
    ),
    Case("Fit 2,000 simulated STIX flares", "jaxtopo", partial(_simulated_stix, slice(None))),
    Case("Fit them from the 9 finest rows", "jaxtopo", partial(_simulated_stix, slice(15, None))),
]
