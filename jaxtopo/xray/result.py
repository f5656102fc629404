"""The result of a fit, as numbers, as text and as a table."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxtopo.batching import static, take
from jaxtopo.numerics import ONE_SIGMA, central_interval
from jaxtopo.status import Status, explained, tally
from jaxtopo.xray.rows import LeftOut
from jaxtopo.xray.sources import UNITS, Source

if TYPE_CHECKING:
    import pandas


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted source, and how well it holds. It is a pytree.

    For one flare the entries are Python numbers. For a batch they are arrays of its shape.

    Attributes:
        sources: The source, in a tuple. Its x and y are from the phase centre.
        errors: The one-sigma error of each parameter, laid out like `sources`.
        samples: Draws from the posterior along a last axis, if any were asked for; else None.
        on_bound: Whether each parameter ended on a bound.
        unconstrained: Whether the data leave each parameter nearly free.
        chi2: The sum of |model - measured|^2 / sigma^2 over the rows used.
        dof: Twice the rows used, less the number of parameters.
        status: A `Status`, or an array of their codes.
        used: Which of the observation's rows were used.
        left_out: The count of the other rows, by cause.
        starts: How many starts were tried, the network's among them.
        name: The observation's name.

    >>> from jaxtopo import xray
    >>> observation, truth = xray.demo_flare()
    >>> fit = xray.fit(observation, "loop")
    >>> abs(fit.sources[0].x - truth.x) < 3 * fit.errors[0].x, fit.dof, str(fit.status)
    (True, 41, 'ok')
    """

    sources: tuple[Source, ...]
    errors: tuple[Source, ...]
    samples: tuple[Source, ...] | None
    on_bound: tuple[Source, ...]
    unconstrained: tuple[Source, ...]
    chi2: Any
    dof: Any
    status: Any
    used: np.ndarray
    left_out: LeftOut
    starts: Any
    name: str = static()

    @property
    def shape(self) -> str:
        """The kind of source that was fitted."""
        return type(self.sources[0]).__name__.lower()

    def interval(self, level: float = ONE_SIGMA) -> tuple[tuple[Source, ...], tuple[Source, ...]]:
        """Return the low and the high end of each parameter's interval, laid out like `sources`.

        An angle's interval runs on over the seam, as from 170 to 185.
        """
        if self.samples is None:
            raise ValueError("intervals need samples: fit with samples=256")
        ends = jax.tree.map(lambda drawn: central_interval(drawn, level, axis=-1), self.samples)
        return take(ends, 0), take(ends, 1)

    def table(self) -> "pandas.DataFrame":
        """Return everything as a table, with one row for each flare."""
        import pandas

        columns = {}
        for name, value, error in zip(self._names, self.sources[0], self.errors[0], strict=True):
            columns |= {name: value, f"{name}_error": error}
        columns |= {
            "chi2": self.chi2,
            "dof": self.dof,
            "status": [str(Status(code)) for code in np.ravel(self.status)],
            "on_bound": self._flagged(self.on_bound[0]),
            "unconstrained": self._flagged(self.unconstrained[0]),
            "rows_used": self.used.sum(axis=-1),
            **{f"rows_{cause}": count for cause, count in self.left_out._asdict().items()},
            "starts": self.starts,
        }
        flat = {name: np.ravel(column) for name, column in columns.items()}
        return pandas.DataFrame({"name": self.name, "shape": self.shape, **flat})

    def summary(self, truth: Source | None = None) -> str:
        """Return the fit as text, with `truth` beside it if given. A batch gives its statuses."""
        title = f"{self.name}: {self.shape}" if self.name else self.shape
        if np.ndim(self.chi2):
            return f"{title} fits, batch {np.shape(self.chi2)}\n{tally(self.status)}"

        columns = {"value": self.sources[0], "error": self.errors[0]}
        columns |= {} if truth is None else {"truth": truth}
        lines = [title, " " * 14 + "".join(f"{heading:>12}" for heading in columns)]
        for index, name in enumerate(self._names):
            numbers = "".join(
                f"{float(column[index]):>12.{2 if heading == 'error' else 5}g}"
                for heading, column in columns.items()
            )
            flags = {"on a bound": self.on_bound[0], "unconstrained": self.unconstrained[0]}
            remarks = ", ".join(remark for remark, flag in flags.items() if flag[index])
            lines.append(f"  {name:<12}{numbers}  {UNITS[name]:<10}{remarks}".rstrip())
        return "\n".join(
            [
                *lines,
                f"chi-square {self.chi2:.1f} for {self.dof} degrees of freedom",
                f"rows used: {self.used.sum()}; left out: {self.left_out}",
                explained(Status(int(self.status))),
            ]
        )

    def __repr__(self) -> str:
        return self.summary()

    @property
    def _names(self) -> tuple[str, ...]:
        return self.sources[0]._fields

    def _flagged(self, flags: Source) -> list[str]:
        rows = np.stack(flags, axis=-1).reshape(-1, len(flags)).tolist()
        return [" ".join(itertools.compress(self._names, row)) for row in rows]


def overview(table: "pandas.DataFrame", parameters: Sequence[str]) -> str:
    """Return rows of `Fit.table` as text, a line each, with the meaning of their statuses."""
    shown = table[["name", *parameters, "chi2", "dof", "status", "on_bound", "unconstrained"]]
    statuses = [status for status in Status if str(status) in set(table["status"])]
    lines = shown.to_string(index=False, float_format="%.4g").splitlines()
    return "\n".join([*map(str.rstrip, lines), *map(explained, statuses)])
