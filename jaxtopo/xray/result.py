"""The result of a fit."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxtopo.batching import static, take
from jaxtopo.inverse.refinement import highest_plausible_chi2
from jaxtopo.numerics import ONE_SIGMA, central_interval
from jaxtopo.xray import frames, maps, report, tables
from jaxtopo.xray.configuration import Configuration, Part, joined
from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.overall import moments
from jaxtopo.xray.rows import LeftOut
from jaxtopo.xray.shapes import name_of
from jaxtopo.xray.sources import BENDS, Circle, Ellipse, Source, half_turned

if TYPE_CHECKING:
    import pandas


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """Fitted sources, and how well they hold. It is a pytree.

    For one flare the entries are Python numbers. For a batch they are arrays of its shape.

    Attributes:
        sources: The sources, in the order asked for. Alike ones come brightest first.
        errors: The one-sigma error of each parameter, laid out like `sources`. It is 0 if fixed.
        correlation: The correlations of all the parameters, taken source by source.
        samples: Draws from the posterior, or the refits, along a last axis; else None.
        on_bound: Whether each parameter ended on a bound.
        unconstrained: Whether the data leave each parameter nearly free.
        chi2: The sum of |model - measured|^2 / sigma^2 over the rows used.
        dof: Twice the rows used, less the number of free parameters.
        status: A `Status`, or an array of their codes.
        used: Which of the observation's rows were used.
        left_out: The count of the other rows, by cause.
        starts: How many starts were tried, the network's among them.
        candidates: With "auto", every fit that was tried, by rising BIC; else empty.
        name: The observation's name.
        meta: The observation's `Metadata`.
        frame: That of the positions and angles: "offset", from the phase centre, unless `in_frame`
            gave this fit.
        wraps: Whether each source's angle is kept in [0, 180). It is not if that would carry the
            angle or the bend out of the user's bounds.

    >>> from jaxtopo import xray
    >>> observation, truth = xray.demo_flare()
    >>> fit = xray.fit(observation, "loop")
    >>> abs(fit.sources[0].x - truth.x) < 3 * fit.errors[0].x, fit.dof, str(fit.status)
    (True, 41, 'ok')
    >>> placed = fit.with_meta(centre=(900, 250), roll=0).in_frame("helioprojective")
    >>> round(placed.sources[0].x + fit.sources[0].y), round(placed.sources[0].y - fit.sources[0].x)
    (900, 250)
    """

    sources: tuple[Source, ...]
    errors: tuple[Source, ...]
    correlation: np.ndarray
    samples: tuple[Source, ...] | None
    on_bound: tuple[Source, ...]
    unconstrained: tuple[Source, ...]
    chi2: Any
    dof: Any
    status: Any
    used: np.ndarray
    left_out: LeftOut
    starts: Any
    candidates: tuple["Fit", ...]
    name: str = static()
    meta: Metadata = static()
    frame: str = static()
    wraps: tuple[bool, ...] = static()

    @property
    def shape(self) -> str:
        """The kinds of source that were fitted, such as "loop" or "circle+circle"."""
        return name_of(*map(type, self.sources))

    @property
    def reduced_chi2(self) -> Any:
        """Chi-square for each degree of freedom. The errors are too small by about its root."""
        return self.chi2 / np.maximum(self.dof, 1)

    @property
    def poor(self) -> Any:
        """Whether chi-square is too high for the errors to hold, whatever else the status says."""
        return self.chi2 > highest_plausible_chi2(np.asarray(self.dof))

    @property
    def bic(self) -> Any:
        """Chi-square plus ln(real values used) for each free parameter. Lower is better."""
        values = 2 * self.used.sum(axis=-1)
        return self.chi2 + (values - self.dof) * np.log(np.maximum(values, 1))

    @property
    def moments(self) -> tuple[Ellipse, ...]:
        """Each source's centroid and overall FWHM, largest and smallest: see `xray.moments`."""
        return tuple(map(moments, self.sources))

    def interval(self, level: float = ONE_SIGMA) -> tuple[tuple[Source, ...], tuple[Source, ...]]:
        """Return the low and the high end of each parameter's interval, laid out like `sources`.

        An angle's interval runs on over the seam, as from 170 to 185.
        """
        if self.samples is None:
            raise ValueError("intervals need samples: fit with samples=256")
        ends = jax.tree.map(lambda drawn: central_interval(drawn, level, axis=-1), self.samples)
        return take(ends, 0), take(ends, 1)

    def with_meta(self, **changes: Any) -> "Fit":
        """Return the fit, in the offset frame, with these fields of its `Metadata` set."""
        candidates = tuple(other.with_meta(**changes) for other in self.candidates)
        meta = self.meta.replace(**changes)
        return dataclasses.replace(self.in_frame("offset"), meta=meta, candidates=candidates)

    def in_frame(self, frame: str) -> "Fit":
        """Return the fit with its positions, angles, errors and samples in another frame.

        Args:
            frame: "offset", "stix" (which needs `stix_centre`) or "helioprojective" (which needs
                `centre` and, for STIX, `roll`). `with_meta` supplies them.
        """
        return self if frame == self.frame else _moved(self, frame)

    def to_map(self, pixel: Any = 1.0, size: int | None = None, **meta: Any) -> Any:
        """Return the sources as a sunpy `Map` of flux per square arcsec, with solar north up.

        Args:
            pixel: The side of a pixel, in arcsec. Each holds the mean over its area.
            size: The number of pixels on a side, about the phase centre. The default holds the
                sources whole.
            **meta: Fields of `Metadata`. A map needs `centre`, `roll`, `observer` and `time`.
        """
        return maps.to_map(self.with_meta(**meta), pixel, size)

    def table(self) -> "pandas.DataFrame":
        """Return everything as a table, with one row for each source of each flare."""
        return tables.table([self])

    def ranking(self) -> "pandas.DataFrame":
        """Return the candidates that "auto" tried as a table, the best first."""
        return tables.ranking([self])

    def summary(self, truth: Source | None = None) -> str:
        """Return the fit as text, with `truth` beside it if given. A batch gives its statuses."""
        return report.summary(self, truth)

    def __repr__(self) -> str:
        return self.summary()


def _moved(fit: Fit, frame: str) -> Fit:
    old, new = (frames.frame_named(name, fit.meta) for name in (fit.frame, frame))
    turn = new.turn - old.turn
    layout = Configuration(tuple(Part(type(source)) for source in fit.sources))
    sources, samples, signs = [], [], []
    for index, source in enumerate(fit.sources):
        source, half_turns = frames.moved(source, old, new), 0
        if fit.wraps[index] and not isinstance(source, Circle):
            half_turns = frames.half_turns_to_wrap(source.angle)
        sources.append(half_turned(source, half_turns))
        signs.append([1 - 2 * (half_turns % 2) * (name in BENDS) for name in source._fields])
        if fit.samples is not None:
            drawn = frames.moved(fit.samples[index], old, new)
            samples.append(half_turned(drawn, np.asarray(half_turns)[..., None]))

    positions = [place.start for place in layout.slices]
    errors, correlation = frames.turned_errors(joined(fit.errors), fit.correlation, positions, turn)
    sign = joined(signs)

    def flags(flagged: tuple[Source, ...]) -> tuple[Source, ...]:
        # A flag on a position goes to the axis that lies nearest.
        crossed = round(turn / 90) % 2
        return tuple(one._replace(x=one.y, y=one.x) if crossed else one for one in flagged)

    def numbers(arrays: Any) -> Any:
        return jax.tree.map(lambda field: field if np.ndim(field) else float(field), tuple(arrays))

    return dataclasses.replace(
        fit,
        sources=numbers(sources),
        errors=numbers(layout.split(errors)),
        correlation=correlation * sign[..., None] * sign[..., None, :],
        samples=tuple(samples) or None,
        on_bound=flags(fit.on_bound),
        unconstrained=flags(fit.unconstrained),
        candidates=tuple(other.in_frame(frame) for other in fit.candidates),
        frame=frame,
    )
