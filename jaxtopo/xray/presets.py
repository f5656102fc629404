"""The settings that the shipped networks were trained for, and the bounds of a fit in each."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxtopo.xray.stix import paper_uv, stix_uv


@dataclasses.dataclass(frozen=True, eq=False)
class Preset:
    """A network's (u, v) points, and the ranges that it and the solver share.

    Attributes:
        name: What `fit` calls it.
        uv: The points that the network reads.
        fewest_rows: How many of them an observation must have for the network to be used.
        unit_free: If true, `flux` is in units of the largest amplitude, and the network reads
            amplitudes only against sigma. If false, it reads them as they are and ignores sigma.
        always_search: Whether to try more starts even when the network's gives a plausible fit.
        reach: The bound on x and y, either side of the phase centre.
        flux: The bounds on the flux.
        fwhm: The bounds on every width.
        eccentricity: The highest eccentricity.
        curvature: The bound on the curvature, either side of 0.

    >>> PRESETS["paper"].fwhm
    (8.0, 15.0)
    """

    name: str
    uv: Float[np.ndarray, "slots 2"]
    fewest_rows: int
    unit_free: bool
    always_search: bool
    reach: float
    flux: tuple[float, float]
    fwhm: tuple[float, float]
    eccentricity: float
    curvature: float

    @property
    def network_path(self) -> Path:
        """The file of the shipped network."""
        return Path(__file__).parent / "networks" / f"{self.name}.safetensors"


STIX = Preset(
    name="stix",
    uv=stix_uv(),
    fewest_rows=18,
    unit_free=True,
    # In these wide ranges, a few plausible minima in a hundred are not the best one.
    always_search=True,
    reach=100.0,
    flux=(0.0, 3.0),
    fwhm=(1.0, 200.0),
    eccentricity=30.0,
    curvature=0.1,
)
PAPER = Preset(
    name="paper",
    uv=paper_uv(),
    fewest_rows=30,
    unit_free=False,
    always_search=False,
    reach=25.0,
    flux=(1000.0, 15000.0),
    fwhm=(8.0, 15.0),
    eccentricity=5.0,
    curvature=0.1,
)
PRESETS = {preset.name: preset for preset in (STIX, PAPER)}


def preset_named(name: str) -> Preset:
    """Return the preset called `name`, or say which there are."""
    if name not in PRESETS:
        raise ValueError(f"preset must be {' or '.join(map(repr, PRESETS))}, not {name!r}")
    return PRESETS[name]
