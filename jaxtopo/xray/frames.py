"""The frames that positions and angles are given in, and moving sources between them.

They differ by a shift and a turn. Over a flare's few arcminutes the sky is flat to 0.01 arcsec.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtopo.xray.metadata import Metadata
from jaxtopo.xray.sources import Circle, Source

FRAMES = ("offset", "stix", "helioprojective")


class Frame(NamedTuple):
    """Where a frame has the phase centre, and the direction in it of the (u, v) points' x axis."""

    x: float = 0.0
    y: float = 0.0
    turn: float = 0.0


def require_frame(name: Any) -> None:
    """Raise unless `name` is a frame's."""
    if name not in FRAMES:
        raise ValueError(f"frame must be one of {', '.join(FRAMES)}, not {name!r}")


def lacking(name: str, meta: Metadata) -> list[str]:
    """Return what the named frame needs that `meta` does not know."""
    needs = {
        "offset": {},
        "stix": {"stix_centre": meta.stix_centre},
        "helioprojective": {"centre": meta.centre, "roll": meta.turn},
    }
    return [field for field, value in needs[name].items() if value is None]


def frame_named(name: str, meta: Metadata) -> Frame:
    """Return the frame for one observation, or say what it lacks."""
    require_frame(name)
    if missing := lacking(name, meta):
        raise ValueError(f"the {name} frame needs {advice(missing)}")
    if name == "helioprojective":
        return Frame(*meta.centre)._replace(turn=meta.turn or 0.0)
    return Frame(*meta.stix_centre) if name == "stix" else Frame()


def advice(missing: list[str]) -> str:
    """Say how to supply the `missing` fields of the metadata."""
    keywords = ", ".join(f"{name}=..." for name in missing)
    options = " and ".join(f"--{name.replace('_', '-')}" for name in missing)
    return f"the {' and '.join(missing)}: call with_meta({keywords}), or give the command {options}"


def turned(x: Any, y: Any, degrees: float) -> tuple[Any, Any]:
    """Return (x, y) turned counter-clockwise about the origin."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return x * cos - y * sin, x * sin + y * cos


def moved(source: Source, old: Frame, new: Frame) -> Source:
    """Return the same source as the `new` frame sees it."""
    turn = new.turn - old.turn
    x, y = turned(source.x - old.x, source.y - old.y, turn)
    source = source._replace(x=x + new.x, y=y + new.y)
    return source if isinstance(source, Circle) else source._replace(angle=source.angle + turn)


def half_turns_to_wrap(angle: Any) -> Any:
    """Return how many half turns bring an angle into [0, 180), or within rounding of 0."""
    return -np.floor(angle / 180 + 1e-14)


def turned_errors(
    errors: Float[np.ndarray, "*batch n"],
    correlation: Float[np.ndarray, "*batch n n"],
    positions: list[int],
    degrees: float,
) -> tuple[Float[np.ndarray, "*batch n"], Float[np.ndarray, "*batch n n"]]:
    """Return errors and correlations along turned axes. Each of `positions` is an x, then its y."""
    mixing = np.eye(errors.shape[-1])
    for at in positions:
        mixing[at : at + 2, at : at + 2] = turned(np.array([1, 0]), np.array([0, 1]), degrees)
    # Each row is scaled to about 1 first, since a flux's square may overflow.
    rows = mixing * errors[..., None, :]
    scale = np.abs(rows).max(axis=-1)
    rows /= np.where(scale > 0, scale, 1)[..., None]
    shares, correlation = normalised(rows @ correlation @ rows.swapaxes(-1, -2))
    # What is left of a fixed position after turning there and back is rounding.
    return np.where(shares < 1e-7, 0, shares * scale), correlation


def normalised(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split covariance matrices into errors and correlations. A fixed parameter has none."""
    errors = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0))
    scale = 1 / np.where(errors == 0, np.inf, errors)
    return errors, covariance * scale[..., None] * scale[..., None, :]
