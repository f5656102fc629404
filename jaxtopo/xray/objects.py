"""Taking the `Visibilities` of stixpy and xrayvision by attribute, with neither installed."""

from typing import Any

import numpy as np

from jaxtopo.xray.observation import Observation
from jaxtopo.xray.quantities import plain
from jaxtopo.xray.stix import STIX_LABELS, labels_of


def as_observation(visibilities: Any, name: str = "", **meta: Any) -> Observation:
    """Return stixpy's or xrayvision's `Visibilities` as an `Observation`, with its metadata.

    `fit` calls this for you. Call it to add what the object does not hold, such as STIX's roll.

    Args:
        visibilities: The object. Its `amplitude_uncertainty` is sigma, with nothing added.
        name: What tables and plots call it.
        **meta: Fields of `Metadata`, which replace those of the object.

    >>> import astropy.units as u
    >>> from xrayvision.visibility import Visibilities
    >>> values, frequency = [3 + 1j, 2j] * u.ct, [0.01, 0.02] / u.arcsec
    >>> theirs = Visibilities(values, frequency, frequency, amplitude_uncertainty=[1, 1] * u.ct)
    >>> as_observation(theirs, roll=12.0).meta.unit
    'ct'
    """
    if isinstance(visibilities, Observation):
        return visibilities.with_meta(name or visibilities.name, **meta)
    if not all(hasattr(visibilities, part) for part in ("visibilities", "u", "v")):
        raise TypeError(
            "a flare is an Observation, or the Visibilities of stixpy or xrayvision, not "
            f"{type(visibilities).__name__}; xray.read opens a file"
        )
    notes = getattr(visibilities, "meta", None) or {}
    if not notes.get("calibrated", True):
        raise ValueError(
            "these visibilities are not calibrated: call stixpy's calibrate_visibility"
        )
    uv = np.stack(plain([visibilities.u, visibilities.v], "1/arcsec", "u or v"), axis=-1)
    labels = notes.get("vis_labels")
    labels = labels_of(uv) if labels is None else labels
    found = Observation(uv, visibilities.visibilities, _sigma(visibilities), labels, name)
    on_stix = found.labels is not None and set(found.labels) <= {*STIX_LABELS, ""}
    return found.with_meta(**_described(visibilities, notes, on_stix) | meta)


def _sigma(visibilities: Any) -> Any:
    # From a real `uncertainty`, xrayvision derives an amplitude's that vanishes with the real part.
    each = getattr(visibilities, "uncertainty", None)
    if each is not None and not np.iscomplexobj(each):
        return each
    if (sigma := getattr(visibilities, "amplitude_uncertainty", None)) is None:
        raise ValueError("these visibilities have no errors: give them an amplitude_uncertainty")
    return sigma


def _described(visibilities: Any, notes: Any, on_stix: bool) -> dict[str, Any]:
    """Return what the object says of itself. No frame is transformed: stixpy's would download."""
    # stixpy misspells the key, and leaves `phase_center` at 0 with the true one in "offset".
    instrument = next(filter(None, map(notes.get, ("instrument", "instrumet", "INSTRUME"))), None)
    centre = notes.get("offset", getattr(visibilities, "phase_center", None))
    frame = getattr(centre, "name", None) if hasattr(centre, "Tx") else None
    on_stix = on_stix or frame == "stiximaging" or "stix" in str(instrument).lower()
    observer = notes.get("observer_coordinate", getattr(centre, "observer", None))
    described = {
        "instrument": instrument or ("STIX" if on_stix else None),
        "solar_axes": not on_stix,
        "observer": observer,
        "time": notes.get("time_range"),
        "energy": notes.get("spectral_range"),
    }
    if frame is not None:
        return described | {"stix_centre" if frame == "stiximaging" else "centre": centre}
    # A bare pair is (y, x) along the object's own axes. For STIX, 0 means that it was never set.
    if centre is None or (on_stix and not np.any(plain(centre, None, "phase_center"))):
        return described
    return described | {"stix_centre" if on_stix else "centre": centre[::-1]}
