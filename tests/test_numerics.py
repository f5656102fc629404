import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtopo import batching, numerics


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 7e-7), ("float64", 1e-14)])
def test_cos_sin_and_its_slope_match_numpy(float64, dtype, tolerance):
    turns = np.linspace(-3, 3, 200_001).astype(dtype)
    exact = np.exp(2j * np.pi * turns.astype(float))
    # The bound is for optimised code, which fuses each multiply with its add.
    both = jax.jit(
        lambda turns: jax.jvp(numerics.cos_sin, (turns,), (jnp.ones_like(turns),)),
        compiler_options={"xla_backend_optimization_level": 3},
    )
    (cos, sin), slopes = both(turns)
    assert cos.dtype == dtype
    np.testing.assert_allclose([cos, sin], [exact.real, exact.imag], atol=tolerance, rtol=0)
    expected = 2 * np.pi * np.array([-exact.imag, exact.real])
    np.testing.assert_allclose(slopes, expected, atol=10 * tolerance, rtol=0)


def test_wrap_never_returns_the_period():
    assert numerics.wrap(jnp.float32(-1e-8), np.pi) == 0


def test_gradients_are_finite_at_the_origin():
    assert np.isfinite(jax.grad(numerics.norm)(jnp.zeros(3))).all()
    assert np.isfinite(jax.grad(numerics.turns_of, (0, 1))(0.0, 0.0)).all()


def test_solve_positive_matches_lapack_on_a_badly_scaled_system(float64):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(20, 6)) * np.logspace(-4, 4, 6)
    matrix, right = factor.T @ factor, rng.normal(size=(6, 2))
    found = numerics.solve_positive(jnp.asarray(matrix), jnp.asarray(right))
    np.testing.assert_allclose(found, np.linalg.solve(matrix, right), rtol=1e-8)


@pytest.mark.parametrize("clean", [np.zeros(50_000, "f4"), np.zeros(50_000, "c8")])
def test_noise_has_sigma_in_each_part(clean):
    noisy = numerics.as_real(numerics.add_noise(jax.random.key(0), clean, 3.0))
    assert float(noisy.std()) == pytest.approx(3.0, rel=0.02)


@pytest.mark.parametrize("batch", [(), (0,), (4,), (3, 5)])
def test_map_chunks_gives_the_values_and_gradients_of_one_call(batch):
    def squares(x):
        return batching.map_chunks(lambda rows: (rows**2).sum(axis=1), x, batch, size=4)

    x = jax.random.normal(jax.random.key(0), (*batch, 2))
    np.testing.assert_allclose(squares(x), (x**2).sum(axis=-1), rtol=1e-6)
    np.testing.assert_allclose(jax.grad(lambda x: squares(x).sum())(x), 2 * x)


@pytest.mark.parametrize("count", [1, 4, 5, 15, 16, 33, 100])
def test_map_rows_uses_only_the_given_sizes(count):
    seen = set()

    def kernel(rows):
        seen.add(len(rows["a"]))
        return rows["a"] + rows["b"].sum(axis=1)

    rows = {"a": np.arange(count), "b": np.ones((count, 3))}
    np.testing.assert_array_equal(batching.map_rows(kernel, rows, (4, 32)), np.arange(count) + 3)
    assert seen <= {4, 32}


def test_large_counts_do_not_wrap_round():
    assert float(numerics.as_float(np.array(2**40))) == 2**40
