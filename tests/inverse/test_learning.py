import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtopo as jt
from jaxtopo import spaces
from tests.inverse.problem import SPACE, forward

SMALL = {"steps": 400, "batch_size": 128}


def test_worst_error_is_small_everywhere_seams_included(inverse, examples):
    points, data = examples
    guess = jt.predict(inverse, data)
    for name, limit in {"phase": 0.01 * 2 * np.pi, "tilt": 1.8, "gain": 0.03}.items():
        assert SPACE[name].distance(guess[name], points[name]).max() < limit


def test_a_flat_box_fails_at_the_seam_where_the_circle_does_not():
    angles, circle = jnp.linspace(0, 2 * np.pi, 5000), spaces.Circle()

    def worst(space):
        network = jt.MLP(space.embedding_dimension, width=32, depth=3)
        learnt = jt.learn_inverse(lambda a: jnp.exp(1j * a), space, network=network, **SMALL)
        return circle.distance(jt.predict(learnt, jnp.exp(1j * angles)), angles).max()

    assert worst(spaces.Interval(0, 2 * np.pi)) > 20 * worst(circle)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_data_in_any_unit_and_with_constant_columns_are_learnt(unit):
    def model(x):
        return unit * jnp.stack([x**2, 0 * x + 0.1, 0 * x])

    def noise(key, clean, x):
        return clean * (1 + 1e-3 * x * jax.random.normal(key, (3,)) * jnp.array([1, 0, 0]))

    options = {"noise": noise, "network": jt.MLP(1, 16, 1), "loss": "squared", **SMALL}
    learnt = jt.learn_inverse(model, spaces.Interval(1, 2), **options)
    assert float(jt.predict(learnt, model(jnp.array(1.5)))) == pytest.approx(1.5, abs=0.02)


def test_a_rerun_repeats_and_compiles_nothing(inverse, compilations):
    again = jt.learn_inverse(forward, SPACE, noise=0.01, steps=600, key=jax.random.key(1))
    assert compilations == []
    chex.assert_trees_all_equal(again, inverse)


def test_predict_works_under_jit_vmap_and_grad_on_any_batch(inverse, examples):
    data = examples[1][:6].reshape(2, 3, 3, 4)
    direct = jt.predict(inverse, data)
    mapped = jax.jit(jax.vmap(jt.predict, (None, 0)))(inverse, data)
    assert direct["gain"].shape == (2, 3)
    chex.assert_trees_all_close(direct, mapped, rtol=1e-4)
    slope = jax.grad(lambda scale: jt.predict(inverse, scale * data[0, 0])["gain"])(1.0)
    assert float(slope) == pytest.approx(float(direct["gain"][0, 0]), rel=0.2)


def test_a_nan_row_stays_nan_and_alone(inverse, examples):
    guess = jt.predict(inverse, examples[1][:2].at[0, 0, 0].set(np.nan))
    assert all(np.isnan(part).tolist() == [True, False] for part in guess.values())


def test_wrong_data_are_named(inverse):
    with pytest.raises(ValueError, match=r"shape \(3, 4\), but the data have \(4, 3\)"):
        jt.predict(inverse, np.ones((4, 3), complex))
    with pytest.raises(TypeError, match="trained on complex data"):
        jt.predict(inverse, np.ones((3, 4)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": -1.0}, "at least 0"),
        ({"noise": np.ones(3)}, r"into shape \(3,\)"),
        ({"network": jt.MLP(4)}, "needs 1 outputs"),
        ({"loss": "other"}, "loss must be"),
        ({"steps": 0}, "steps must be"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        jt.learn_inverse(jnp.sqrt, spaces.Interval(0, 1), **options)


def test_a_forward_model_that_gives_nan_is_named():
    with pytest.raises(ValueError, match=r"NaN or infinity on 2\d\.\d+% .* at -0\."):
        jt.learn_inverse(jnp.sqrt, spaces.Interval(-1, 3))
