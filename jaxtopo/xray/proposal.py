"""The network's proposal for a loop.

The position and the flux scale are removed before the network sees the data, and put back after,
which leaves it only the shape to learn.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from jaxtopo import spaces
from jaxtopo.inverse import Inverse, load, novelty, predict
from jaxtopo.numerics import as_real
from jaxtopo.spaces.base import Point
from jaxtopo.xray.forward import visibilities
from jaxtopo.xray.loop_space import loop_at, loop_space, point_of
from jaxtopo.xray.presets import Preset
from jaxtopo.xray.sources import Circle, Loop

# The back-projection is matched to a typical flare, which also lets its grid be coarse (arcsec).
_MATCHED_FWHM, _GRID_STEP = 20.0, 6.25
# A row whose sigma is this share of the scale enters the network at half strength.
_HALF_TRUST = 0.5
# Noise does not take an answer this share of a range past its bound.
_OVERSHOOT = 0.1


class Frame(NamedTuple):
    """The position and the flux that the network's answer is relative to."""

    x: Float[Array, ""]
    y: Float[Array, ""]
    scale: Float[Array, ""]


def back_projection(
    reach: float,
    uv: Float[Array | np.ndarray, "rows 2"],
    values: Complex[Array, " rows"],
    weights: Float[Array, " rows"],
) -> tuple[Float[Array, "pixels 2"], Float[Array, " pixels"]]:
    """Return a grid of positions, and how well a typical source at each matches the data."""
    axis = jnp.linspace(-reach, reach, 1 + round(2 * reach / _GRID_STEP), dtype=weights.dtype)
    x, y = (part.ravel() for part in jnp.meshgrid(axis, axis))
    templates = visibilities(Circle(x, y, 1.0, _MATCHED_FWHM), uv)
    return jnp.stack([x, y], axis=-1), as_real(templates) @ as_real(values * weights**2)


def features(
    preset: Preset,
    uv: Float[Array | np.ndarray, "slots 2"],
    values: Complex[Array, " slots"],
    weights: Float[Array, " slots"],
) -> tuple[Float[Array, " features"], Frame]:
    """Return the network's input for one observation. `weights` is 1/sigma, or 0 if absent."""
    if not preset.unit_free:
        # The paper's sigma is a function of the true flux, which the network must not read off it.
        weights = jnp.ones_like(weights)
    grid, match = back_projection(preset.reach, uv, values, weights)
    x, y = grid[jnp.argmax(match)]

    scale = _largest_amplitude(values, weights)
    centred = values * visibilities(Circle(-x, -y, 1 / scale, 0.0), uv)

    if preset.unit_free:
        precision = weights * scale
        trust = 1 - 1 / (1 + (_HALF_TRUST * precision) ** 2)
        inputs = [as_real(centred * trust), jnp.log(jnp.clip(precision, 0.5, 100))]
    else:
        # In narrow ranges, the distance to their edges says much.
        inputs = [as_real(centred), jnp.stack([x, y, jnp.log(scale)])]
    return jnp.concatenate(inputs), Frame(x, y, scale)


def _largest_amplitude(values: Array, weights: Array) -> Array:
    """Return the largest amplitude, discounting any that is mere noise in a far noisier row."""
    amplitude = jnp.abs(values)
    discount = jnp.minimum(1, 3 * weights / weights.mean())
    return jnp.max(amplitude * jnp.where(amplitude * weights > 4, 1, discount)) + 1e-20


def relative_space(preset: Preset) -> spaces.Product:
    """Return the space of the network's answers: loops relative to their `Frame`."""
    offset = spaces.Interval(-2 * preset.reach, 2 * preset.reach)
    return loop_space(preset, x=offset, y=offset, flux=spaces.Interval(0, 10))


def to_relative(loop: Loop, frame: Frame) -> Point:
    """Return the answer that the network should give for `loop`."""
    moved = loop._replace(x=loop.x - frame.x, y=loop.y - frame.y, flux=loop.flux / frame.scale)
    return point_of(moved)


@functools.cache
def shipped_network(preset: Preset) -> Inverse:
    """Return the preset's network, read from disk once."""
    return load(preset.network_path)


@functools.partial(jax.jit, static_argnames=("preset", "judged"))
def propose(
    preset: Preset,
    judged: bool,
    network: Inverse,
    uv: Float[Array, "slots 2"],
    values: Complex[Array, "batch slots"],
    weights: Float[Array, "batch slots"],
) -> tuple[Loop, Float[Array, " batch"] | None]:
    """Return the network's loop for each observation and, if `judged`, the data's novelty.

    `uv` holds the observations' own points, in the order of the network's slots.
    """
    inputs, frame = jax.vmap(functools.partial(features, preset, uv))(values, weights)
    loop = loop_at(predict(network, inputs))
    loop = loop._replace(x=loop.x + frame.x, y=loop.y + frame.y, flux=loop.flux * frame.scale)
    space = loop_space(preset)
    inside = space.step(point_of(loop), jnp.zeros(space.dimension, weights.dtype))
    if not judged:
        return loop_at(inside), None
    # The network is blind to the frame, which may be what lies out of range.
    overshoot = jnp.abs(space.embed(point_of(loop)) - space.embed(inside)).max(axis=-1) / 2
    return loop_at(inside), jnp.maximum(novelty(network, inputs), overshoot / _OVERSHOOT)
