"""A Pareto front, as `pareto_front` returns it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxtopo.batching import static, take
from jaxtopo.pareto import queries
from jaxtopo.pareto.checking import STATIONARY, Design, Multipliers, checked
from jaxtopo.pareto.problem import Designs
from jaxtopo.pareto.stages import Atlas
from jaxtopo.precision import working_in
from jaxtopo.status import Status, counted, explained, labels

if TYPE_CHECKING:
    import pandas

MAX_POINTS = 10**6
# The exact hypervolume takes time that grows as a power of the objectives. More are sampled.
_MOST_EXACT = 6


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Front:
    """Designs that none dominates, in order of the first objective.

    Attributes:
        points: The designs.
        values: Their objectives.
        violation: By how much each breaks its worst constraint, in that constraint's units.
        stationarity: The signed Fritz John residual, from 0 to 1. Under 1e-6, or 2e-3 in float32,
            no small move helps every objective. That is no proof that nothing better lies far away.
        multipliers: The local trade-off rates.
        piece: The connected piece of the front on which each lies, from 0.
        error: For a `Field`, each objective's error on held-out samples. For formulas, zeros.
        bounds: The box that was searched.
        n_evaluations: At how many points the functions were evaluated.
        n_derivatives: At how many they were differentiated.
        status: `OK`, `NOT_STATIONARY`, `INFEASIBLE`, or `NOT_FINITE` if nothing is ever finite.

    >>> import jaxtopo as jt
    >>> front = jt.pareto_front(lambda x: [x[0] ** 2, (x[0] - 2) ** 2], [(-5, 5)])
    >>> front.knee().point.round(3).tolist(), round(front.hypervolume([4, 4]), 1)
    ([1.0], 13.3)
    """

    points: Float[np.ndarray, "points n"]
    values: Float[np.ndarray, "points k"]
    violation: Float[np.ndarray, " points"]
    stationarity: Float[np.ndarray, " points"]
    multipliers: Multipliers
    piece: Int[np.ndarray, " points"]
    error: Float[np.ndarray, " k"]
    bounds: Float[np.ndarray, "n 2"]
    n_evaluations: int = static()
    n_derivatives: int = static()
    status: Status = static()
    atlas: Atlas = static()

    @property
    def n_pieces(self) -> int:
        """How many connected pieces the front has."""
        return 1 if self.atlas.shape is None else int(self.atlas.shape.piece.max()) + 1

    @property
    def dtype(self) -> np.dtype:
        """The precision in which the front was solved, and in which its queries are."""
        return self.atlas.study.dtype

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Design:
        parts = self.values, self.violation, self.stationarity, self.multipliers, self.piece
        return take(Design(self.points, *parts), index)

    def at(self, position: Any) -> Design:
        """Solve for the design at any `position`, or at a batch of them.

        For two objectives, a position is a share of the front's length, from 0 to 1, with gaps
        left out. For more, it is a share of each objective's extent, as for `towards`.
        """
        k = self.values.shape[1]
        positions, batch = _rows(position, "position", () if k <= 2 else (k,))
        if k <= 2 and not ((positions >= 0) & (positions <= 1)).all():
            raise ValueError("a position is a share of the front's length, from 0 to 1")
        return self._solved(lambda atlas: queries.at_positions(atlas, positions), batch)

    def towards(self, values: Any) -> Design:
        """Solve for the design that comes nearest to the wanted `values`, or passes them by most.

        The worst objective decides, as a share of its extent. This reaches concave parts too.
        """
        targets, batch = _rows(values, "values", self.values.shape[1:])
        return self._solved(lambda atlas: queries.towards(atlas, targets), batch)

    def best(self, weights: Any = None, limits: Any = None, *, relative: bool = False) -> Design:
        """Solve for the design with the least weighted sum of objectives, within `limits`.

        Args:
            weights: The cost of one unit of each objective. By default, those with no limit count
                equally, each as a share of its extent.
            limits: The most that each objective may be, or None where it has no limit.
            relative: Take `weights` as the cost of each objective's whole extent.
        """
        k = self.values.shape[1]
        limits = np.full(k, np.inf) if limits is None else np.array(limits, float)
        limits = np.where(np.isnan(limits), np.inf, limits)
        if weights is None:
            weights, relative = np.isinf(limits) | np.isfinite(limits).all(), True
        prices = np.array(weights, float)
        if limits.shape != (k,) or prices.shape != (k,) or np.isneginf(limits).any():
            raise ValueError(f"weights and limits need a number for each of the {k} objectives")
        if not (np.isfinite(prices).all() and prices.min() >= 0 and prices.any()):
            raise ValueError(f"weights must be finite, at least 0 and not all 0, not {weights}")
        prices *= 1 if relative else self.atlas.study.span
        return self._solved(lambda atlas: queries.cheapest(atlas, prices, limits), ())

    def knee(self) -> Design:
        """Solve for the design that bulges most towards the ideal, with objectives as shares.

        A flat or concave front has no such bulge, and gives the design with equal shares.
        """
        return self._solved(queries.knee, ())

    def hypervolume(self, reference: Any = None) -> float:
        """Return the volume that the points dominate, up to `reference`, in the user's units.

        The default reference lies a tenth of the extent past each objective's worst value. For
        more than six objectives the volume is estimated, to about 1%.
        """
        import moocore

        if self.status in (Status.INFEASIBLE, Status.NOT_FINITE):
            return 0.0
        if reference is None:
            reference = self.values.max(axis=0) + 0.1 * np.ptp(self.values, axis=0)
        corner, batch = _rows(reference, "reference", self.values.shape[1:])
        if batch:
            raise ValueError(f"give one reference point, not shape {np.shape(reference)}")
        volume = moocore.hypervolume if corner.size <= _MOST_EXACT else moocore.hv_approx
        return float(volume(self.values, ref=corner[0]))

    def table(
        self, unknowns: Sequence[str] | None = None, objectives: Sequence[str] | None = None
    ) -> "pandas.DataFrame":
        """Return a row for each design, with these names for the unknowns and the objectives."""
        import pandas

        objectives = labels(objectives, "f[{}]", self.values.shape[1])
        blocks = [
            (self.points, labels(unknowns, "x[{}]", self.points.shape[1])),
            (self.values, objectives),
            (self.multipliers.objectives, [f"multiplier of {name}" for name in objectives]),
            (np.column_stack([self.violation, self.stationarity]), ["violation", "stationarity"]),
            (self.piece[:, None], ["piece"]),
        ]
        if self.error.any():
            errors = np.broadcast_to(self.error, self.values.shape)
            blocks.insert(2, (errors, [f"error of {name}" for name in objectives]))
        frames = [pandas.DataFrame(block, columns=pandas.Index(names)) for block, names in blocks]
        return pandas.concat(frames, axis=1)

    def __repr__(self) -> str:
        learned = self.error.any()
        lines = [
            f"{counted(len(self), 'design')} in {counted(self.n_pieces, 'piece')}: {self.status}",
            "objective         least          most" + "   held-out error" * int(learned),
        ]
        for index, (column, error) in enumerate(zip(self.values.T, self.error, strict=True)):
            ends = np.array([column.min(), column.max()])
            least, most = np.where(np.abs(ends) < 1e-9 * np.ptp(ends), 0, ends)
            lines.append(
                f"{index:9}  {least:12.5g}  {most:12.5g}" + f"{error:17.3g}" * int(learned)
            )
        lines.append(
            f"{np.count_nonzero(self.stationarity < STATIONARY.at(self.dtype)):,} stationary; "
            f"largest violation {self.violation.max():.2g}"
        )
        return "\n".join([*lines, *[explained(self.status)] * (self.status != Status.OK)])

    def _solved(self, query: Callable[[Atlas], Designs], batch: tuple[int, ...]) -> Design:
        if self.status in (Status.INFEASIBLE, Status.NOT_FINITE):
            raise ValueError(f"there is no front to choose from: its status is '{self.status}'")
        atlas = queries.fresh(self.atlas)
        with working_in(self.dtype):
            design = checked(atlas, query(atlas))
        return jax.tree.map(lambda leaf: leaf.reshape(batch + leaf.shape[1:]), design)


def _rows(given: Any, name: str, shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return finite rows of `shape`, and the batch axes that they came in."""
    array = np.asarray(given, float)
    batch = array.shape[: max(array.ndim - len(shape), 0)]
    if array.shape[len(batch) :] != shape:
        raise ValueError(
            f"{name} needs a number for each of {shape[0]} objectives, not {array.shape}"
        )
    if not 1 <= np.prod(batch) <= MAX_POINTS or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, with 1 to {MAX_POINTS:,} rows")
    return array.reshape(-1, *shape), batch
