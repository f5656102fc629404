"""A small file in RHESSI's visibility format."""

import numpy as np
from astropy.table import Table, vstack

from jaxtopo import xray

SOURCE = xray.Circle(-7.0, 8.0, 100.0, 15.0)
# 2002-02-20T11:06:00, in seconds since 1979.
START = 730206360.0


def rhessi_table():
    """Return two times of two bands, out of order, with a flux that tells them apart."""
    isc = np.repeat(np.arange(9), 3)
    turn = 1.1 * np.arange(27)
    uv = 0.221 * 3 ** (-isc[:, None] / 2) * np.stack([np.cos(turn), np.sin(turn)], axis=-1)
    values = np.asarray(xray.visibilities(SOURCE, uv))
    slices = [
        Table(
            {
                "ISC": isc,
                "ERANGE": [band] * 27,
                "TRANGE": [(START + late, START + late + 4)] * 27,
                "U": uv[:, 0],
                "V": uv[:, 1],
                "OBSVIS": scale * values,
                "SIGAMP": np.full(27, 2.0),
                "XYOFFSET": [(914.0, 255.0)] * 27,
                "UNITS": ["Photons cm!u-2!n s!u-1!n"] * 27,
            }
        )
        for scale, late, band in [
            (4, 4, (12, 25)),
            (1, 0, (6, 12)),
            (3, 4, (6, 12)),
            (2, 0, (12, 25)),
        ]
    ]
    return vstack(slices)
