"""Learning from a fixed set of examples."""

import numpy as np
import optax
import pandas
import pytest

import jaxtopo as jt
from jaxtopo import spaces

SPACE = spaces.Product(angle=spaces.Circle(360), gain=spaces.Interval(1, 2))
RANDOM = np.random.default_rng(0)
POINTS = {"angle": RANDOM.uniform(-180, 180, 1000), "gain": RANDOM.uniform(1, 2, 1000)}
DATA = POINTS["gain"] * np.exp(1j * np.radians(POINTS["angle"]))
SMALL = {"network": jt.MLP(3, 32, 3), "epochs": 50, "batch_size": 100, "split": (8, 1, 1)}


@pytest.fixture(scope="module")
def learnt():
    return jt.learn_inverse_from_examples(DATA, pandas.DataFrame(POINTS), SPACE, **SMALL)


def test_the_report_is_of_the_test_rows(learnt):
    rows = np.asarray(learnt.held_out.rows)
    truth = {name: values[rows] for name, values in POINTS.items()}
    direct = jt.evaluate(SPACE, jt.predict(learnt, DATA[rows]), truth)
    assert (len(set(rows)), learnt.history.steps[-1]) == (100, 400)
    np.testing.assert_allclose(learnt.test.errors["angle"], direct.errors["angle"], atol=1e-3)
    assert direct.errors["angle"].max() < 1


def test_the_test_rows_have_no_part_in_training(learnt):
    spoiled = DATA.copy()
    spoiled[learnt.held_out.rows] *= -3
    again = jt.learn_inverse_from_examples(spoiled, POINTS, SPACE, **SMALL)
    assert jt.predict(again, 1.5j) == jt.predict(learnt, 1.5j)
    assert again.test.errors["angle"].min() > 90


def test_overfitting_stops_early_and_dropout_holds_it_back():
    noise, targets = RANDOM.normal(size=(200, 8)), RANDOM.uniform(size=200)
    options = {"network": jt.MLP(1, 64, 1), "optimizer": optax.adam(0.01), "steps": 1000}
    plain, dropped = (
        jt.learn_inverse_from_examples(
            noise, targets, spaces.Interval(0, 1), dropout=share, **options
        )
        for share in (0.0, 0.7)
    )
    assert len(plain.history.steps) == plain.history.validation.argmin() + 21 < 50
    assert dropped.history.training[-1] > 2 * plain.history.training[-1]
    assert jt.predict(dropped, noise[0]) == jt.predict(dropped, noise[0])


def spoil(name, value):
    return POINTS | {name: np.where(np.arange(1000) == 7, value, POINTS[name])}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": DATA[:-1]}, "unequal length: data has 999, but angle has 1000"),
        ({"points": POINTS | {"gain": [1.5]}}, "data has 1000, but gain has 1"),
        ({"points": spoil("gain", 2.1)}, r"1 of 1,000 examples lie outside .* in gain\. .* row 7"),
        ({"points": spoil("angle", np.nan)}, "NaN or infinity for angle. The first is row 7"),
        ({"points": np.ones((1000, 2))}, r"dict of \['angle', 'gain'\], not ndarray"),
        ({"data": np.where(np.arange(1000) == 7, np.inf, DATA)}, "not finite .* row 7"),
        ({"data": [[1, 2], [3]]}, "one shape for every example"),
        ({"data": np.ma.array(DATA, mask=np.arange(1000) == 7)}, "not finite .* row 7"),
        ({"data": ["x"] * 1000}, "must be numbers"),
        ({"data": 1e7 + DATA}, "too coarse for these data: subtract their offset"),
        ({"points": POINTS | {"gain": ["x"] * 1000}}, "gain must be an array of numbers"),
        ({"points": POINTS | {"gain": np.ones((1000, 1))}}, "gain needs one axis of examples"),
        ({"data": []}, "needs an axis of examples"),
        ({"space": spaces.Circle(), "points": POINTS["angle"]}, "period of value.*check its unit"),
        ({"space": spaces.Sphere(), "points": np.ones((1000, 3))}, "outside Sphere"),
        ({"space": spaces.Sphere(), "points": np.ones((1000, 2))}, r"shape \(3,\) for each"),
        ({"space": spaces.LogInterval(1, 2), "points": -POINTS["gain"]}, "outside LogInterval"),
        ({"space": spaces.Rotation(), "points": [-np.eye(3)] * 1000}, "outside Rotation"),
        ({"split": (0.9, 0.1)}, "three positive shares"),
        ({"split": (1, 1e-9, 1)}, "too few to split"),
        ({"steps": 5, "epochs": 5}, "not both"),
    ],
)
def test_bad_examples_are_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        jt.learn_inverse_from_examples(**{"data": DATA, "points": POINTS, "space": SPACE} | change)
