"""Fitting fields to samples: a network for each value, all trained at once."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray

from jaxtopo import nets, sharding
from jaxtopo.batching import take
from jaxtopo.implicit.field import Field
from jaxtopo.implicit.stack import Examples, train_stack
from jaxtopo.implicit.support import Support
from jaxtopo.numerics import generator_for, require_counts
from jaxtopo.precision import working_in
from jaxtopo.spacing import Points

FEWEST_SAMPLES, MAX_NUMBERS, MAX_NETWORKS = 10, 10**8, 256
# One sample in this many chooses the weights, and another measures the error, up to a limit.
_HELD_ONE_IN, _MOST_HELD = 10, 4096


class Lesson(NamedTuple):
    """What one field learns from.

    Attributes:
        training: Examples to train on.
        validation: Examples that choose the weights.
        test: Examples that measure the error.
        places: Where the data lie, shuffled.
        thin: Whether they lie on a surface, and all axes have one unit.
    """

    training: Examples
    validation: Examples
    test: Examples
    places: Points
    thin: bool


def fit_field(points: Any, values: Any, **options: Any) -> Field:
    """Return a differentiable function that fits `values` at `points`.

    Args:
        points: Of shape (samples, n), or (samples,) for one unknown.
        values: Of shape (samples,), or (samples, k) for k networks that train at once.
        **options: Those of `fit_fields`.

    >>> import jaxtopo as jt
    >>> x = np.linspace(0, 3, 200)
    >>> field = fit_field(x, np.cos(x), steps=300)
    >>> jt.zero_set(field, [(-10, 10)]).points.round(1).tolist()
    [[1.6]]
    """
    return fit_fields([(points, values)], **options)[0]


def fit_fields(
    samples: Sequence[tuple[Any, Any]], *, key: PRNGKeyArray | None = None, **options: Any
) -> list[Field]:
    """Return a field for each pair (points, values), all trained at once under `vmap`.

    Args:
        samples: Pairs as for `fit_field`. They may differ in length, but not in their unknowns.
        key: Seeds the split of the samples, and the training.
        **options: `width` (64), `depth` (3), `activation` ("silu"), `steps` (3,000), `optimizer`
            (any from Optax; Muon by default), `progress` and `mesh`.

    >>> x = np.linspace(0, 3, 200)
    >>> cos, sin = fit_fields([(x, np.cos(x)), (x, np.sin(x))], steps=300)
    >>> bool(cos.error < 0.05), bool(sin.error < 0.05)
    (True, True)
    """
    generator, lessons = generator_for(key), []
    for pair in samples:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("fit_fields takes a list of pairs (points, values)")
        points, values = checked_samples(pair[0], "points"), checked_samples(pair[1], "values")
        if len(points) != len(values):
            raise ValueError(f"there are {len(points):,} points, but {len(values):,} values")
        order = generator.permutation(len(points))
        examples = Examples(points.reshape(len(points), -1)[order], values[order])
        parts = (take(examples, part) for part in split(len(points)))
        lessons.append(Lesson(*parts, places=examples.points, thin=False))
    return learn(lessons, key, **options)


def checked_samples(samples: Any, name: str) -> np.ndarray:
    """Return `samples` as finite float64 with a row for each, or say what is wrong."""
    array = np.asarray(samples)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"{name} must be real numbers with a row for each sample, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if array.size > MAX_NUMBERS:
        raise ValueError(f"{name} holds more than the limit of {MAX_NUMBERS:,} numbers")
    if len(array) < FEWEST_SAMPLES:
        raise ValueError(
            f"{name} has shape {array.shape}, where at least {FEWEST_SAMPLES} rows are needed, "
            "one for each sample"
        )
    if (broken := ~np.isfinite(array.reshape(len(array), -1)).all(axis=1)).any():
        raise ValueError(
            f"{name} has NaN or infinity in {broken.sum():,} rows, first in row {broken.argmax()}: "
            "leave those samples out"
        )
    return array.astype(float)


def split(count: int) -> tuple[slice, slice, slice]:
    """Return the training, validation and test parts of `count` shuffled samples."""
    held = min(count // _HELD_ONE_IN, _MOST_HELD)
    return slice(2 * held, None), slice(held, 2 * held), slice(held)


def learn(
    lessons: Sequence[Lesson],
    key: PRNGKeyArray | None,
    *,
    width: int = 64,
    depth: int = 3,
    activation: str = "silu",
    steps: int = 3000,
    optimizer: optax.GradientTransformation | None = None,
    progress: bool | None = None,
    mesh: Mesh | None = None,
) -> list[Field]:
    """Train the networks of all `lessons` at once."""
    require_counts(width=width, depth=depth, steps=steps)
    if len(sizes := {lesson.places.shape[1] for lesson in lessons}) != 1:
        raise ValueError(f"give one or more data sets with the same unknowns, not {sorted(sizes)}")
    counts = [lesson.training.values[0].size for lesson in lessons]
    if sum(counts) > MAX_NETWORKS:
        raise ValueError(f"{sum(counts):,} networks are more than the limit of {MAX_NETWORKS}")
    network = nets.MLP(1, width, depth, activation, residual=False)
    fields = [_untrained(lesson, network) for lesson in lessons]
    training = _scaled(fields, [lesson.training for lesson in lessons])
    validation = _scaled(fields, [lesson.validation for lesson in lessons])

    with sharding.using(mesh):
        weights = train_stack(network, training, validation, key, steps, optimizer, progress)
    ends = np.cumsum(counts)
    return [
        _tested(dataclasses.replace(field, weights=take(weights, slice(end - count, end))), lesson)
        for field, lesson, count, end in zip(fields, lessons, counts, ends, strict=True)
    ]


def _untrained(lesson: Lesson, network: nets.MLP) -> Field:
    places, values = lesson.places, lesson.training.values
    spread = places.std(axis=0)
    if not (spread.any() if lesson.thin else spread.all()):
        raise ValueError(f"x[{spread.argmin()}] is the same in every sample: leave it out")
    spread = np.full_like(spread, spread.max()) if lesson.thin else spread
    inputs = np.stack([places.mean(axis=0), spread])
    outputs = np.stack([values.mean(axis=0), values.std(axis=0)])
    support = Support.around((places - inputs[0]) / spread, lesson.thin)
    bounds = np.stack([places.min(axis=0), places.max(axis=0)], axis=1)
    return Field({}, inputs, outputs, support, np.zeros(values.shape[1:]), bounds, network)


def _scaled(fields: list[Field], examples: list[Examples]) -> list[Examples]:
    """Return the scaled examples of each network, which has one of a field's values."""
    each = []
    for field, (points, values) in zip(fields, examples, strict=True):
        points = (points - field.inputs[0]) / field.inputs[1]
        values = (values - field.outputs[0]) / np.where(field.outputs[1] > 0, field.outputs[1], 1)
        each += [Examples(points, column[:, None]) for column in values.reshape(len(points), -1).T]
    return each


def _tested(field: Field, lesson: Lesson) -> Field:
    with working_in():
        misses = np.asarray(field.extrapolate(lesson.test.points)) - lesson.test.values
    return dataclasses.replace(field, error=np.asarray(np.sqrt(np.mean(misses**2, axis=0))))
