"""Abundances are SciPy's, and the measures have their closed forms."""

import jax
import numpy as np
import pytest
from scipy.optimize import nnls

import jaxtopo as jt
from benchmarks.unmixing.scenes import large_spectra
from jaxtopo import unmixing
from tests.conftest import slow


def mixed(count):
    spectra, generator = large_spectra(60, count), np.random.default_rng(count)
    shares = generator.dirichlet(np.full(count, 0.3), 300) * generator.uniform(0.5, 1.5, (300, 1))
    return generator.normal(shares @ spectra, 0.02), spectra


@pytest.mark.parametrize("count", [4, *slow(1, 12, 20)])
def test_every_method_is_exact(count, float64):
    pixels, spectra = mixed(count)
    free = np.array([nnls(spectra.T, pixel)[0] for pixel in pixels])
    heavy = np.vstack([spectra.T, np.full(count, 1e5)])
    summed = [nnls(heavy, np.append(pixel, 1e5))[0] for pixel in pixels]
    shares = free * spectra.max(axis=1)
    expected = {"nnls": free, "fcls": summed, "shading-free": shares / shares.sum(1, keepdims=True)}
    for method, amounts in expected.items():
        np.testing.assert_allclose(jt.abundances(pixels, spectra, method), amounts, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 14])
def test_counts_and_empty_batches_agree_on_the_host_and_under_jit(count):
    pixels, spectra = mixed(count)
    counts = (3000 * pixels).clip(0).astype(np.uint16).reshape(3, 100, -1)
    counts[0, 0] = 0
    for method in ("nnls", "fcls", "shading-free"):
        kernel = jax.jit(lambda rows, method=method: jt.abundances(rows, 3000 * spectra, method))
        found = jt.abundances(counts, 3000 * spectra, method)
        np.testing.assert_allclose(found, kernel(counts), atol=1e-3)
        assert jt.abundances(counts[:0], spectra, method).shape == (0, 100, count)


def test_a_bad_band_is_left_out_and_a_bad_pixel_spoils_only_itself():
    pixels, spectra = mixed(4)
    expected = np.array([nnls(spectra[:, 1:].T, pixel[1:])[0] for pixel in pixels])
    spectra[:, 0], pixels[:, 0], pixels[7, 5], expected[7] = np.nan, np.inf, np.nan, np.nan
    found = jt.abundances(1e-15 * pixels, 1e-15 * spectra, "nnls")
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["nnls", "fcls"])
def test_repeated_and_black_spectra_still_fit_best(method, float64):
    pixels, spectra = mixed(3)
    once, twice = (
        np.vstack([spectra, 0 * spectra[0]]),
        np.vstack([spectra, 0 * spectra[0], spectra[0]]),
    )
    fits = [jt.abundances(pixels, each, method) @ each for each in (once, twice)]
    np.testing.assert_allclose(*fits, atol=1e-3)
    assert np.abs(fits[0] - pixels).mean() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("count", [5, 13])
def test_vmap_and_grad(count, float64):
    pixels, spectra = mixed(count)
    each = jax.jit(jax.vmap(jt.abundances, (0, None)))(pixels, spectra)
    np.testing.assert_allclose(each, jt.abundances(pixels, spectra), atol=1e-10)

    def total(spectra):
        return (jt.abundances(pixels[:5], spectra, "fcls") ** 2).sum()

    step = 1e-7 * np.random.default_rng(0).normal(size=spectra.shape)
    change = (total(spectra + step) - total(spectra - step)) / 2
    assert np.vdot(jax.grad(total)(spectra), step) == pytest.approx(float(change), rel=1e-4)


def test_the_measures_have_their_closed_forms():
    spectra = large_spectra(30, 3)
    volume = np.sqrt(np.linalg.det(spectra @ spectra.T)) / 6
    assert unmixing.simplex_volume(spectra) == pytest.approx(volume, rel=1e-4)
    assert unmixing.spectral_angle([1, 0, np.nan], [1, 1e-5, 3]) == pytest.approx(1e-5, rel=1e-3)
    found = unmixing.match(7 * spectra[[2, 0, 1]], spectra)
    assert (found.order.tolist(), found.sad < 1e-7, found.mse < 1e-20) == ([1, 2, 0], True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(5), np.ones((5, 2))), "shape .k, bands."),
        ((np.ones(2), np.ones((3, 2))), "more than the limit of 2"),
        ((np.ones(2), np.eye(2), "sum"), "method must be"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        jt.abundances(*arguments)
