"""How close some answers are to the truth: by parameter, by distance, and near the seams."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxtopo.spaces.base import Point, Space, require_space
from jaxtopo.spaces.derived import point_shapes
from jaxtopo.spaces.points import batch_shapes, conform, parameters, ranges
from jaxtopo.spaces.seams import near_seam

if TYPE_CHECKING:
    import pandas

_QUANTILES = {"median": 0.5, "75%": 0.75, "95%": 0.95, "worst": 1.0}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The errors of some answers, measured with the gluing. It prints as a table.

    Attributes:
        space: The space that measured them.
        found: The answers, along one axis.
        truth: The true points.
        errors: The error in each named parameter, in its own unit.
        distance: The space's own distance from each answer to its truth.
        near_seam: Which true points lie near a seam.

    >>> from jaxtopo import spaces
    >>> report = evaluate(spaces.Circle(360), found=[359.0, 182.0], truth=[2.0, 180.0])
    >>> report.distance.tolist(), report.near_seam.tolist()
    ([3.0, 2.0], [True, False])
    """

    space: Space
    found: Point
    truth: Point
    errors: dict[str, Float[np.ndarray, " points"]]
    distance: Float[np.ndarray, " points"]
    near_seam: Bool[np.ndarray, " points"]

    @property
    def relative_errors(self) -> dict[str, Float[np.ndarray, " points"]]:
        """The errors as shares of each parameter's range, or of a full turn."""
        return {name: self.errors[name] / size for name, size in ranges(self.space).items()}

    def table(self) -> "pandas.DataFrame":
        """Return quantiles of the errors: a row for each parameter, and one for the distance."""
        import pandas

        answered = np.isfinite(self.distance)
        errors = pandas.DataFrame({**self.errors, "(distance)": self.distance})[answered]
        table = pandas.DataFrame({name: errors.quantile(q) for name, q in _QUANTILES.items()})
        table["worst % of range"] = 100 * table["worst"] / pandas.Series(ranges(self.space))
        if (near := self.near_seam[answered]).any():
            table["worst near seams"] = errors[near].max()
            table["worst elsewhere"] = errors[~near].max()
        return table

    def __repr__(self) -> str:
        title = f"Errors of {len(self.distance):,} answers, {self.near_seam.sum():,} near a seam"
        if missing := np.sum(~np.isfinite(self.distance)):
            title += f"; {missing:,} are NaN and left out"
        return f"{title}\n{self.table().to_string(float_format='%.3g', na_rep='')}"


def evaluate(space: Space, found: Any, truth: Any, *, seam_width: float = 0.02) -> Evaluation:
    """Compare answers with the truth, whatever method gave them.

    To judge a naive network fairly, pass the true space here, not the flat box that it learnt on.

    Args:
        space: Measures the errors.
        found: The answers, with any batch axes.
        truth: The true points, with the same axes.
        seam_width: A true point is near a seam within this share of a range or a turn.

    >>> from jaxtopo import spaces
    >>> space = spaces.Product(phase=spaces.Circle(360), gain=spaces.Interval(1, 2))
    >>> report = evaluate(space, {"phase": [359.0], "gain": [1.5]}, {"phase": [1.0], "gain": [1.0]})
    >>> report.table()["worst"].round(2).to_dict()
    {'phase': 2.0, 'gain': 0.5, '(distance)': 2.06}
    """
    require_space(space)
    found, truth = conform(space, found), conform(space, truth)
    shapes = [batch_shapes(space, points) for points in (found, truth)]
    if len({*shapes[0].values(), *shapes[1].values()}) > 1:
        raise ValueError(f"the answers have batch shapes {shapes[0]}, but the truth {shapes[1]}")
    found, truth, separation, *rest = jax.device_get(_compare(space, found, truth, seam_width))
    errors = {name: np.asarray(error) for name, error in parameters(space, separation).items()}
    return Evaluation(space, found, truth, errors, *rest)


@jax.jit
def _compare(space: Space, found: Point, truth: Point, width: float) -> tuple[Any, ...]:
    def in_a_row(one: jax.ShapeDtypeStruct, leaf: Array) -> Array:
        return jnp.reshape(leaf, (-1, *one.shape))

    found, truth = (jax.tree.map(in_a_row, point_shapes(space), part) for part in (found, truth))
    measures = space.separation(found, truth), space.distance(found, truth)
    return found, truth, *measures, near_seam(space, truth, width)
