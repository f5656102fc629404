"""A front as small networks, from a position to a design, that work without the formulas."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxtopo import nets, storage
from jaxtopo.batching import static, take
from jaxtopo.implicit.stack import Examples, train_stack
from jaxtopo.numerics import as_float, as_points, generator_for, require_counts
from jaxtopo.pareto.result import Front
from jaxtopo.precision import working_in
from jaxtopo.spacing import Indices, farthest, lengths
from jaxtopo.status import counted

_EXAMPLES, _TESTS, _LANDMARKS, _MOST_PARTS = 2000, 500, 512, 32
# The designs jump where a step is this many times those beside it, and this share of the box.
_JUMP, _SMALLEST_JUMP = 8, 5e-3


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class FrontNetwork:
    """Maps a position, as for `Front.at`, to a point. It works under `jit`, `vmap` and `grad`.

    There is a network for each part of the front: a piece, cut again wherever its designs jump.

    Attributes:
        weights: Those of the networks, stacked.
        landmarks: Positions. The nearest one decides the part.
        owners: The part of each landmark.
        inputs: The least and greatest position of each part.
        outputs: The least and greatest point of each part.
        error: The mean and the largest error of the objectives, as shares of the front's extent,
            at positions that training never saw.
        violation: By how much those points break a constraint, at most.
        network: The architecture.

    >>> import jaxtopo as jt
    >>> front = jt.pareto_front(lambda x: [x[0] ** 2, (x[0] - 2) ** 2], [(-5, 5)])
    >>> round(float(jt.learn_front(front, steps=300)(0.5)[0]), 1)
    1.0
    """

    weights: nets.Variables
    landmarks: Float[np.ndarray, "landmarks d"]
    owners: Int[np.ndarray, " landmarks"]
    inputs: Float[np.ndarray, "parts 2 d"]
    outputs: Float[np.ndarray, "parts 2 n"]
    error: Float[np.ndarray, " 2"]
    violation: Float[np.ndarray, ""]
    network: nets.MLP = static()

    def __call__(self, position: Any) -> Float[Array, "*batch n"]:
        """Return the point at each position."""
        size = self.landmarks.shape[1]
        return _points(
            self, as_float(position)[..., None] if size == 1 else as_points(position, size)
        )

    def __repr__(self) -> str:
        return (
            f"{counted(len(self.inputs), 'network')} for a front, with a mean error of "
            f"{self.error[0]:.2g} of its extent,\nat most {self.error[1]:.2g}, "
            f"and a violation of at most {self.violation:.2g}"
        )


def learn_front(
    front: Front,
    *,
    width: int = 32,
    depth: int = 3,
    activation: str = "silu",
    steps: int = 2000,
    optimizer: optax.GradientTransformation | None = None,
    progress: bool | None = None,
    key: PRNGKeyArray | None = None,
) -> FrontNetwork:
    """Train networks that stand in for `front.at`, and can be saved. The options are `fit_field`'s.

    >>> import jaxtopo as jt
    >>> front = jt.pareto_front(lambda x: [x[0] ** 2, (x[0] - 2) ** 2], [(-5, 5)])
    >>> bool(learn_front(front, steps=300).error[1] < 0.05)
    True
    """
    require_counts(width=width, depth=depth, steps=steps)
    if not isinstance(front, Front):
        raise TypeError(
            f"learn_front takes the result of pareto_front, not a {type(front).__name__}"
        )
    generator, study = generator_for(key), front.atlas.study
    if front.values.shape[1] <= 2:
        places, points, part, marks = _along_curve(front)
        tests = generator.random(_TESTS)
    else:
        dense = study.scaled(
            front.atlas.shape.designs.values if front.atlas.shape else front.values
        )
        positions = generator.permutation(dense[farthest(dense, _EXAMPLES + _TESTS)])
        held = len(positions) // 5
        tests, solved = positions[: max(held, 1)], front.at(positions[held:])
        places, points = _flattened(study.scaled(solved.values)), solved.point
        part, marks = np.unique(solved.piece, return_inverse=True)[1], farthest(places, _LANDMARKS)

    members = [
        Examples(places[part == index], points[part == index]) for index in range(part.max() + 1)
    ]
    inputs, outputs = (
        np.array([[a.min(axis=0), a.max(axis=0)] for a in side])
        for side in zip(*members, strict=True)
    )
    scaled = [
        Examples(*map(_centred, both, ranges))
        for both, *ranges in zip(members, inputs, outputs, strict=True)
    ]
    network = nets.MLP(points.shape[1], width, depth, activation, residual=False)
    # The examples are exact, so they can choose the weights too.
    weights = train_stack(network, scaled, scaled, key, steps, optimizer, progress)
    model = FrontNetwork(
        weights, places[marks], part[marks], inputs, outputs, np.zeros(2), np.zeros(()), network
    )
    return _tested(model, front, tests)


def restore(arrays: dict[str, np.ndarray], description: dict[str, Any]) -> FrontNetwork:
    """Return the model that was saved as `arrays` and `description`."""
    network = nets.MLP(**description["network"])
    (count, size), parts = arrays["landmarks"].shape, len(arrays["inputs"])

    def template() -> FrontNetwork:
        shapes = (count, size), count, (parts, 2, size), (parts, 2, network.outputs), 2, ()
        return FrontNetwork(
            nets.stacked_variables(network, parts, size), *map(np.zeros, shapes), network=network
        )

    return storage.fill_on_host(jax.eval_shape(template), arrays)


def _along_curve(front: Front) -> tuple[np.ndarray, np.ndarray, Indices, Indices]:
    """Return even positions, their points, the part of each, and the two ends of each part."""
    positions = np.linspace(0, 1, _EXAMPLES)
    solved, widths = front.at(positions), np.ptp(front.bounds, axis=1)
    steps = lengths(np.diff(solved.point, axis=0) / np.where(widths > 0, widths, 1))
    beside = np.minimum(np.append(steps[1:], np.inf), np.append(np.inf, steps[:-1]))
    steps = np.where((steps > _JUMP * beside) & (steps > _SMALLEST_JUMP), steps, 0)
    steps[np.diff(solved.piece) != 0] += 1e3
    cuts = np.argsort(-steps)[: min(np.count_nonzero(steps), _MOST_PARTS - 1)]
    part = np.searchsorted(np.sort(cuts), np.arange(_EXAMPLES))
    return (
        positions[:, None],
        solved.point,
        part,
        np.concatenate([[0, _EXAMPLES - 1], cuts, cuts + 1]),
    )


def _tested(model: FrontNetwork, front: Front, positions: np.ndarray) -> FrontNetwork:
    problem, span = front.atlas.study.problem, front.atlas.study.span
    with working_in(front.dtype):
        rows = problem.rows_at(problem.inward(np.asarray(model(positions))))
    errors = lengths((rows[:, : len(span)] - front.at(positions).values) / span)
    error, violation = [errors.mean(), errors.max()], problem.excess(rows).max(initial=0)
    return dataclasses.replace(model, error=np.array(error), violation=np.array(violation))


def _flattened(positions: Any) -> Any:
    """Positions on one diagonal lead to one design."""
    return (
        positions - positions.mean(axis=-1, keepdims=True) if positions.shape[-1] > 1 else positions
    )


def _centred(values: Any, limits: Any) -> Any:
    """Scale `values` so that, if they are even between `limits`, they have unit spread."""
    width = limits[1] - limits[0]
    return (values - limits.mean(axis=0)) * 12**0.5 / (width + (width == 0))


@jax.jit
def _points(model: FrontNetwork, positions: Array) -> Array:
    def one(place: Array) -> Array:
        part = model.owners[jnp.sum((model.landmarks - place) ** 2, axis=1).argmin()]
        weights, inputs, outputs = take((model.weights, model.inputs, model.outputs), part)
        scaled = nets.apply(model.network, weights, _centred(place.clip(*inputs), inputs))
        return (outputs.mean(axis=0) + scaled * (outputs[1] - outputs[0]) / 12**0.5).clip(*outputs)

    return jnp.vectorize(one, signature="(d)->(n)")(_flattened(positions)).astype(positions.dtype)
