"""Simulated observations that the tests of fits share."""

import numpy as np

from jaxtopo import xray

UV = xray.stix_uv()


def observe(source, uv=UV, sigma=0.1, seed=None):
    values = np.array(xray.visibilities(source, uv), complex)
    if seed is not None:
        values += sigma * np.random.default_rng(seed).normal(size=(*values.shape, 2)) @ [1, 1j]
    return xray.Observation(uv, values, sigma)


def chi2_of(source, observation):
    model = np.asarray(xray.visibilities(source, observation.uv))
    return np.nansum(np.abs((model - observation.values) / observation.sigma) ** 2, axis=-1)
