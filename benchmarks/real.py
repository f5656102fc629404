"""The real flares, with the best fits that another program found."""

import json

import numpy as np

from benchmarks.harness import DATA
from jaxtopo import xray


def _reference():
    return json.loads((DATA / "xray" / "reference.json").read_text())


def stix_flares():
    """Return the observations as read, and what the reference says of each."""
    known = {name: entry for name, entry in _reference().items() if name.startswith("stix/")}
    return [xray.read(DATA / "xray" / name)[0] for name in known], list(known.values())


def rhessi_slices():
    """Return the slices of every file, and what the reference says of each."""
    reference, paths = _reference(), sorted((DATA / "xray" / "rhessi").glob("*.fits"))
    slices = [(path.name, item) for path in paths for item in xray.read(path)]
    names = ["rhessi/{}#t0_{:g}-{:g}keV".format(name, *item.meta.energy) for name, item in slices]
    return [item for _, item in slices], [reference[name] for name in names]


def calibrated(observation):
    """Return STIX's 24 calibrated rows."""
    parts = observation.uv, observation.values, observation.sigma
    return xray.Observation(*(part[:24] for part in parts))


def best_chi2(known, shape):
    """Return the reference's chi-square for each observation."""
    name = shape.replace("circle+circle", "two_circles")
    return np.array([entry["best_fits"][name]["chi2"] for entry in known])


def reached(chi2, reference):
    """Return the share of fits that are within 1 of the reference, or below it."""
    return {"% within 1 of reference": 100 * np.mean(chi2 < reference[: len(chi2)] + 1)}
