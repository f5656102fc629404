"""A surface in three dimensions as triangles."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtopo.extras import require_extra
from jaxtopo.implicit.system import System, land_all, values_at
from jaxtopo.numerics import require_counts
from jaxtopo.precision import working_in
from jaxtopo.spacing import lengths
from jaxtopo.tracing import Function

MAX_RESOLUTION = 512


class Mesh(NamedTuple):
    """Triangles whose vertices lie on a surface. Each runs anticlockwise, seen from where h > 0.

    >>> round(surface_mesh(lambda x: x[2], [(0, 2), (0, 3), (-1, 1)], resolution=8).area, 6)
    6.0
    """

    vertices: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]

    @property
    def area(self) -> float:
        """The area of all the triangles."""
        a, b, c = self.vertices[self.faces].swapaxes(0, 1)
        return float(lengths(np.cross(b - a, c - a)).sum() / 2)


def surface_mesh(
    h: Function, bounds: Any, resolution: int = 64, *, inequalities: Function | None = None
) -> Mesh:
    """Return the surface where one equation in three unknowns changes sign. Needs the extra `mesh`.

    Marching cubes runs on a grid of `resolution` points a side, and its vertices are then solved
    onto the surface. Features smaller than a cell are lost.

    >>> round(surface_mesh(lambda x: x @ x - 1, [(-2, 2)] * 3).area / np.pi, 1)
    4.0
    """
    require_extra("mesh", "a triangle mesh", "skimage")
    from skimage.measure import marching_cubes

    require_counts(resolution=resolution)
    if not 2 <= resolution <= MAX_RESOLUTION:
        raise ValueError(f"resolution must be from 2 to {MAX_RESOLUTION}, not {resolution}")
    with working_in():
        system = System.of(h, bounds, inequalities)
        if (system.h.size, system.unknowns, len(system.fixed)) != (1, 3, 3):
            raise ValueError(
                "a mesh needs one equation in three free unknowns, "
                f"not {system.h.size} in {system.unknowns}: use zero_set"
            )
        volume, cell = (
            _volume(system, resolution),
            (system.box.high - system.box.low) / (resolution - 1),
        )
        if not volume.min() < 0 < volume.max():
            return Mesh(np.empty((0, 3)), np.empty((0, 3), int))
        places, faces, *_ = marching_cubes(volume, 0, allow_degenerate=False)
        rough = system.box.low + places * cell
        landed = land_all(system, rough)
        # Signs also change across a pole, and at the edge of where h is defined.
        on_surface = landed.found & (lengths((landed.point - rough) / cell) < 2)
        allowed = values_at(system, rough)[:, 1:].max(axis=1, initial=0) <= 0
    faces = faces[on_surface[faces].all(axis=1) & allowed[faces].any(axis=1)]
    used, renumbered = np.unique(faces, return_inverse=True)
    return Mesh(system.outward(landed.point[used]), renumbered.reshape(-1, 3))


def _volume(system: System, resolution: int) -> np.ndarray:
    """Return h on the grid, scaled to suit float32, and positive where it is not defined."""
    first, *others = np.linspace(system.box.low, system.box.high, resolution).T
    sheet = np.stack(np.meshgrid(0, *others, indexing="ij"), -1).reshape(-1, 3)
    volume = np.stack([values_at(system, np.add(sheet, [x, 0, 0]))[:, 0] for x in first])
    sizes = np.abs(volume[np.isfinite(volume) & (volume != 0)][::7])
    volume = np.nan_to_num(volume / (np.median(sizes) if len(sizes) else 1), nan=1e6).clip(
        -1e6, 1e6
    )
    return volume.reshape((resolution,) * 3).astype(np.float32)
