import numpy as np
import pytest

import jaxtopo as jt
from jaxtopo import spaces

STRIP = spaces.Moebius(0.1, period=180.0)


def test_errors_are_measured_with_the_twist_and_split_at_the_seam():
    found = {"angle": [179.0, 95.0, np.nan], "offset": [0.05, 0.05, 0.0]}
    report = jt.evaluate(STRIP, found, ([1.0, 90.0, 45.0], [-0.04, 0.05, 0.0]))
    table = report.table()
    np.testing.assert_allclose(table.loc["angle", ["worst near seams", "worst elsewhere"]], [2, 5])
    np.testing.assert_allclose(table.loc["offset", ["worst", "worst % of range"]], [0.01, 5], 1e-5)
    assert repr(report).startswith("Errors of 3 answers, 1 near a seam; 1 are NaN")


def test_names_follow_the_point_in_the_order_given():
    space = spaces.Product(z=spaces.Sphere(), a=spaces.Cone(STRIP), m=spaces.Simplex(2))
    points = {"z": [[0, 0, 1]], "a": ([1], ([5], [0])), "m": [[0.5, 0.5]]}
    names = ["z", "a.radius", "a.base.angle", "a.base.offset", "m.0", "m.1"]
    assert list(jt.evaluate(space, points, points).errors) == names


def test_unequal_batches_are_named():
    with pytest.raises(ValueError, match=r"\(2,\).*but the truth.*\(1,\)"):
        jt.evaluate(spaces.Circle(), [1.0, 2.0], [1.0])
