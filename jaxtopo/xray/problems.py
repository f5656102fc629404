"""A block of observations, ready for the kernels, with the sources to fit to each."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Complex, Float

from jaxtopo import batching
from jaxtopo.xray.configuration import Box, Configuration
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.rows import Rows


class Problems(NamedTuple):
    """The sources to fit, and the data and the bounds of each observation."""

    configuration: Configuration
    rows: Rows
    box: Box

    @property
    def flares(self) -> int:
        """The number of observations."""
        return len(self.rows.values)

    def subset(self, index: np.ndarray) -> "Problems":
        """Return some of the observations."""
        return Problems(self.configuration, self.rows.subset(index), batching.take(self.box, index))

    def only(self, lit: list[int]) -> "Problems":
        """Return the same problems with every source but those `lit` held at a flux of 0."""
        dark = np.delete(np.flatnonzero(self.configuration.fields == "flux"), lit)
        box = Box(*map(np.copy, self.box))
        box.low[:, dark] = box.high[:, dark] = 0
        return self._replace(box=box)

    def unexplained(
        self, parameters: Float[np.ndarray, "batch parameters"]
    ) -> Complex[np.ndarray, "batch rows"]:
        """Return what is left of each observation's values once these sources are taken out."""
        kernel = functools.partial(_model, self.configuration, self.rows.uv)
        return self.rows.values - batching.map_rows(kernel, parameters, self.rows.chunk_sizes)


@batching.host_jit("configuration")
def _model(configuration: Configuration, uv: Array, parameters: Array) -> Array:
    return visibilities(configuration.split(parameters), uv)
