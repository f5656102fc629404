import subprocess
import sys
import time
from pathlib import Path

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxtopo as jt
from benchmarks.problems import PROBLEMS
from jaxtopo import spaces, storage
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
        ({"noise": np.ones(3)}, r"gives shape \(\), but the noise has shape \(3,\)"),
        ({"noise": lambda key, clean, x: jnp.ones(3)}, r"into shape \(3,\)"),
        ({"loss_weights": {"gain": 2}}, r"names 'gain', but the parameters are \['value'\]"),
        ({"loss_weights": {"value": -1}}, "at least 0"),
        ({"loss_weights": {"value": 0}}, "all 0"),
        ({"network": nn.Dense(1), "dropout": 0.1}, "dropout is for an MLP"),
        ({"batch_size": 1.5}, "batch_size must be a whole number"),
        ({"network": jt.MLP(4)}, "needs 1 outputs"),
        ({"loss": "other"}, "loss must be"),
        ({"steps": 0}, "steps must be"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        jt.learn_inverse(jnp.sqrt, spaces.Interval(0, 1), **options)


def test_a_forward_model_that_gives_nan_is_named():
    with pytest.raises(ValueError, match=r"NaN or infinity on 2\d\.\d+% .* at value = -0\."):
        jt.learn_inverse(jnp.sqrt, spaces.Interval(-1, 3))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda x: {"a": x}, "one array, not a dict"),
        (lambda x: (x, jnp.ones(3)), "one array, not a tuple"),
        (lambda x: None, "one array, not a NoneType"),
        (lambda x: jnp.zeros((0, 3)), "no data"),
        (lambda x: jnp.ones(3), "the same at every point"),
        (np.sin, "use learn_inverse_from_examples"),
    ],
)
def test_a_forward_model_that_gives_no_usable_array_is_named(model, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        jt.learn_inverse(model, spaces.Interval(0, 1))


def test_a_weight_decides_what_a_narrow_network_learns():
    square = spaces.Product(a=spaces.Interval(0, 1), b=spaces.Interval(0, 1))
    options = {"network": nn.Sequential([nn.Dense(1), nn.Dense(2)]), "optimizer": optax.adam(0.02)}

    def both(point):
        return jnp.stack([point["a"], point["b"]])

    for favoured, other in ("ab", "ba"):
        learnt = jt.learn_inverse(both, square, loss_weights={favoured: 20}, **options, **SMALL)
        medians = learnt.test.table()["median"]
        assert medians[favoured] < 0.02 < 0.15 < medians[other]


class Normalised(nn.Module):
    activation: object = nn.tanh

    @nn.compact
    def __call__(self, x, training):
        x = nn.BatchNorm(use_running_average=not training, momentum=0.9)(50 + nn.Dense(32)(x))
        return nn.Dense(2)(nn.Dropout(0.05, deterministic=not training)(self.activation(x)))


def test_a_module_with_batch_statistics_and_dropout_trains_saves_and_loads():
    options = {"network": Normalised(), "optimizer": optax.adamw(0.01), **SMALL}
    learnt = jt.learn_inverse(lambda a: jnp.exp(1j * a), spaces.Circle(), **options)
    assert learnt.test.distance.max() < 0.1
    jt.save(learnt, "model")
    assert jt.predict(jt.load("model", network=Normalised()), 1j) == jt.predict(learnt, 1j)
    with pytest.raises(ValueError, match="pass its Normalised as `network`"):
        jt.load("model")
    with pytest.raises(ValueError, match="does not compute what the saved Normalised did"):
        jt.load("model", network=Normalised(nn.relu))


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_weights():
    call = (
        "jt.learn_inverse(jnp.sqrt, jt.spaces.Interval(0, 1), noise=noise, steps=20_000, "
        "batch_size=32, network=jt.MLP(1, 8, 1), optimizer=adam, checkpoint=path)"
    )
    script = "import jax.numpy as jnp, jaxtopo as jt, optax\n"
    script += "noise, path, adam = 0.01, 'run', optax.adam(0.01)\n" + call

    def checks_done():
        arrays = storage.read_model("run", "checkpoint")[0] if Path("run").exists() else {}
        return np.isfinite(arrays[str(len(arrays) - 1)][:, 0]).sum() if arrays else 0

    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while not checks_done() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert 0 < checks_done() < 50

    names = {"jt": jt, "jnp": jnp, "adam": optax.adam(0.01), "noise": 0.01}
    resumed, whole = (eval(call, names | {"path": path}) for path in ("run", None))
    chex.assert_trees_all_equal(resumed, whole)
    with pytest.raises(ValueError, match="checkpoint of a run with other"):
        eval(call, names | {"path": "run", "noise": 0.02})


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_defaults_reach_a_hundredth_of_a_turn(problem):
    learnt = jt.learn_inverse(problem.forward, problem.space, noise=problem.noise)
    assert max(learnt.test.relative_errors[name].max() for name in problem.angles) < 0.01


def test_a_simulator_whose_points_leave_the_space_is_named():
    def simulate(key):
        return (jax.random.normal(key),) * 2

    with pytest.raises(ValueError, match=r"of the simulator's points lie outside Interval"):
        jt.learn_inverse_from_simulator(simulate, spaces.Interval(-1, 1))
