"""The public kernels, each at three sizes, beside its floor and any peer."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxtopo as jt
from benchmarks import core, floors, forward, numpy_peer
from benchmarks.harness import Workload, three_sizes
from benchmarks.problems import PROBLEMS
from benchmarks.sets.cases import sphere
from benchmarks.sets.speed import nearest_by_scipy
from benchmarks.unmixing.scenes import large_spectra
from benchmarks.unmixing.speed import by_nnls
from jaxtopo import precision, unmixing, xray
from jaxtopo.batching import take
from jaxtopo.spacing import dots

_USUAL = PROBLEMS["two angles and a gain"]
# The operations are counted on this many rows, which no kernel splits into chunks.
_SAMPLE = 8
_SHORT = {"steps": 100, "progress": False}


def uniform(*shape):
    """Return what makes any number of random rows of `shape`."""
    return lambda size: np.random.default_rng(size).random((size, *shape), np.float32)


def _loops(size):
    return xray.Loop(*forward.paper_loops(size).T)


def _examples(size):
    return _USUAL.examples(size, seed=size)


def _inverse():
    return jt.learn_inverse(_USUAL.forward, _USUAL.space, noise=_USUAL.noise, **_SHORT)


def _each(function):
    """Map over rows in chunks that fit the cache, as the docs advise."""
    return jax.jit(lambda rows: jax.lax.map(function, rows, batch_size=1000))


def _conditions(function):
    case = jt.pareto.CASE_III
    return _each(partial(function, case.objectives, inequalities=case.inequalities))


def _residual(*arguments, **constraints):
    return jt.stationarity(*arguments, **constraints).residual


def _solver(function):
    return lambda both: function(_USUAL.forward, _USUAL.space, *both, _USUAL.noise)


def _network(function):
    inverse = _inverse()
    return lambda both: function(inverse, both[1])


def _round_trip(space):
    return jax.jit(lambda points: space.unembed(space.embed(points)))


_AXIS, _SPECTRA = np.arange(-32.0, 32.0), large_spectra().astype(np.float32)
# A name, what makes the kernel, what makes its input of a size, and the smallest size.
KERNELS = [
    ("`xray.visibilities`", lambda: partial(xray.visibilities, uv=forward.UV), _loops, 10_000),
    ("`xray.image`, 64 x 64", lambda: _each(partial(xray.image, x=_AXIS, y=_AXIS)), _loops, 10),
    *(
        (
            f"`embed` and `unembed`, {name}",
            partial(_round_trip, PROBLEMS[name].space),
            lambda size, name=name: PROBLEMS[name].space.sample(jax.random.key(size), (size,)),
            10_000,
        )
        for name in ("two angles and a gain", "a rotation")
    ),
    ("`predict`", partial(_network, jt.predict), _examples, 1000),
    ("`novelty`", partial(_network, jt.novelty), _examples, 1000),
    ("`predict_posterior`", partial(_network, jt.predict_posterior), _examples, 100),
    ("`refine`", partial(_solver, jt.refine), _examples, 1000),
    ("`posterior`", partial(_solver, jt.posterior), _examples, 20),
    ("`project`", lambda: _each(partial(jt.project, sphere)), uniform(3), 1000),
    ("`fritz_john_matrix`", partial(_conditions, jt.fritz_john_matrix), uniform(2), 10_000),
    ("`fritz_john_determinant`", partial(_conditions, jt.fritz_john_determinant), uniform(2), 1000),
    ("`stationarity`", partial(_conditions, _residual), uniform(2), 1000),
    ("`abundances`", lambda: partial(jt.abundances, endmembers=_SPECTRA), uniform(200), 10_000),
    ("`spectral_angle`", lambda: partial(unmixing.spectral_angle, _SPECTRA[0]), uniform(200), 1000),
    ("`spectral_mse`", lambda: partial(unmixing.spectral_mse, _SPECTRA[0]), uniform(200), 1000),
    ("`simplex_volume`", lambda: _each(unmixing.simplex_volume), uniform(4, 200), 100),
]


@cache
def _made(index):
    return KERNELS[index][1]()


def _rounding(index, sample, found):
    """Compare the first rows with the same kernel in float64. Random draws would differ."""
    if "posterior" in KERNELS[index][0]:
        return {"% ok": 100 * np.mean(found.status == 0)}
    with precision.switched(True):
        exact = _made(index)(
            jax.tree.map(lambda leaf: jnp.asarray(np.array(leaf) + np.float64(0)), sample)
        )
    ours, exact = (jax.tree.leaves(getattr(part, "point", part)) for part in (found, exact))
    pairs = zip(take(ours, slice(_SAMPLE)), map(np.asarray, exact), strict=True)
    return {
        "error against float64": max(abs(np.asarray(a) - b).max() / abs(b).max() for a, b in pairs)
    }


def _kernel(index, size):
    name, kernel, rows = KERNELS[index][0], _made(index), jax.device_put(KERNELS[index][2](size))
    sample, peer = take(rows, slice(_SAMPLE)), _PEERS.get(name)
    floor = partial(floors.floor, kernel, sample, size / _SAMPLE)
    peer = peer and (peer[0], partial(_peer, *peer[1:], rows, size))
    return Workload(partial(kernel, rows), size, partial(_rounding, index, sample), floor, peer)


def _peer(function, most, rows, size):
    count = min(size, most or size)
    return Workload(partial(function, take(jax.device_get(rows), slice(count))), count)


def _angles_by_numpy(rows):
    return np.arccos(rows @ _SPECTRA[0] / np.sqrt(dots(rows, rows) * (_SPECTRA[0] @ _SPECTRA[0])))


def _errors_by_numpy(rows):
    misses = rows / rows.max(axis=1, keepdims=True) - _SPECTRA[0] / _SPECTRA[0].max()
    return dots(misses, misses) / rows.shape[1]


def _rotations_by_svd(matrices):
    left, _, right = np.linalg.svd(matrices)
    return left @ right


# A name, what does the same, and the most rows for a peer that takes one row at a time.
_PEERS = {
    "`xray.visibilities`": (
        "NumPy",
        lambda loops: numpy_peer.visibilities(np.transpose(loops), forward.UV),
        None,
    ),
    "`embed` and `unembed`, a rotation": ("NumPy's SVD", _rotations_by_svd, 10_000),
    "`refine`": ("optimistix", lambda both: core.by_optimistix(*both), None),
    "`project`": ("SciPy SLSQP", partial(nearest_by_scipy, sphere, lambda x: 2 * x), 100),
    "`abundances`": (
        "SciPy `nnls`",
        lambda rows: by_nnls(rows.astype(float), _SPECTRA.astype(float)),
        10_000,
    ),
    "`spectral_angle`": ("NumPy's arccos", _angles_by_numpy, None),
    "`spectral_mse`": ("NumPy", _errors_by_numpy, None),
    "`simplex_volume`": (
        "NumPy's determinant",
        lambda rows: np.linalg.det(rows @ rows.mT) ** 0.5 / 24,
        None,
    ),
}
CASES = [
    case
    for index, (name, *_, least) in enumerate(KERNELS)
    for case in three_sizes(f"Kernel: {name}", partial(_kernel, index), least)
]
