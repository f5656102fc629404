"""Fits of the paper's loops and of real flares, against answers found by other programs."""

import numpy as np
import pytest

from jaxtopo import Status, xray
from jaxtopo.xray import proposal, retrain
from jaxtopo.xray.presets import PAPER
from tests.conftest import slow
from tests.xray.flares import chi2_of


@pytest.fixture(scope="module")
def paper(xray_data):
    data = dict(np.load(xray_data / "paper_loops.npz"))
    return data, xray.Observation(data["uv"], data["noisy"], 2 * np.sqrt(data["loops"][:, 2:3]))


@pytest.fixture(scope="module")
def flares(xray_data, reference):
    names = [name for name in reference if name.startswith("stix/")]
    return [(xray.read(xray_data / name)[0], reference[name]) for name in names]


def against_posterior_median(loops, data):
    ours, limit = (
        np.percentile(np.abs(answer - data["loops"])[:, :5], 75, axis=0)
        for answer in (np.stack(loops, axis=-1), data["posterior_median"])
    )
    return ours / limit


def test_the_paper_network_is_near_the_posterior_median(paper):
    data, observation = paper
    guess = xray.fit(observation, preset="paper", refine=False).sources[0]
    assert np.all(against_posterior_median(guess, data) < 1.25)


def test_refined_paper_fits_reach_the_best_chi_square(paper):
    data, observation = paper

    def chi2(loops):
        residual = (xray.visibilities(loops, data["uv"]) - data["noisy"]) / observation.sigma
        return np.sum(np.abs(residual) ** 2, axis=-1)

    found = xray.fit(observation, preset="paper").sources[0]
    assert np.mean(chi2(found) < chi2(xray.Loop(*data["best_fit"].T)) + 1) >= 0.995


def shuffled(o):
    order = np.random.default_rng(0).permutation(len(o.uv))
    return xray.Observation(o.uv[order], o.values[order], o.sigma[order], np.array(o.labels)[order])


CHANGES = {
    "as read": lambda o: o,
    "shuffled": shuffled,
    "mirrored rows": lambda o: xray.Observation(-o.uv, o.values.conj(), o.sigma, o.labels),
    "mirrored sky": lambda o: xray.Observation(-o.uv, o.values, o.sigma, o.labels),
    "scaled": lambda o: xray.Observation(o.uv, 1e4 * o.values, 1e4 * o.sigma, o.labels),
}


@pytest.mark.parametrize(
    ("shape", "change"),
    [
        *((shape, "as read") for shape in ("loop", "ellipse", "circle")),
        *(pytest.param("loop", name, marks=pytest.mark.slow) for name in list(CHANGES)[1:]),
    ],
)
def test_real_flares_reach_the_reference_chi_square(flares, shape, change):
    observations = [CHANGES[change](observation) for observation, _ in flares]
    reached = []
    for o, fit, (_, known) in zip(observations, xray.fit(observations, shape), flares, strict=True):
        residual = (xray.visibilities(fit.sources[0], o.uv) - o.values) / o.sigma
        chi2 = np.sum(np.abs(residual[fit.used]) ** 2)
        assert (fit.used.sum(), fit.chi2) == (24, pytest.approx(chi2, rel=1e-4))
        assert fit.status != Status.NOT_CONVERGED
        reached.append(chi2 < known["best_fits"][shape]["chi2"] + 1)
    assert np.mean(reached) >= {"circle": 1, "ellipse": 0.98, "loop": 0.97}[shape]


def test_two_circles_reach_the_reference_chi_square(flares):
    fits = xray.fit([observation for observation, _ in flares], ["circle", "circle"])
    reached = [
        chi2_of(fit.sources, xray.Observation(o.uv[:24], o.values[:24], o.sigma[:24]))
        < known["best_fits"]["two_circles"]["chi2"] + 1
        for fit, (o, known) in zip(fits, flares, strict=True)
    ]
    assert np.mean(reached) >= 0.95
    assert all(fit.sources[0].flux >= fit.sources[1].flux for fit in fits)


def test_circles_land_on_the_positions_that_idl_published(flares):
    published = [(o, known) for o, known in flares if "published_idl_pso_circle" in known]
    placed = [
        o.with_meta(centre=k["phase_center_hpc_xy"], roll=k["roll_deg"]) for o, k in published
    ]
    ours = xray.table(xray.fit(placed, "circle"))[["hpc_x", "hpc_y"]].to_numpy()
    theirs = [known["published_idl_pso_circle"]["hpc_xy"] for _, known in published]
    assert np.median(np.linalg.norm(ours - theirs, axis=1)) <= 1.1


@pytest.mark.parametrize(
    "shape",
    ["circle", *slow("ellipse", "loop", "circle+circle")],
)
def test_rhessi_slices_reach_the_reference_chi_square(xray_data, reference, shape):
    reached = []
    for path in (xray_data / "rhessi").glob("*.fits"):
        for fit in xray.fit(xray.read(path), shape):
            low, high = fit.meta.energy
            known = reference[f"rhessi/{path.name}#t0_{low:g}-{high:g}keV"]["best_fits"]
            assert fit.used.sum() == known["rows"]
            reached.append(fit.chi2 - known[shape.replace("circle+circle", "two_circles")]["chi2"])
    assert np.sum(np.array(reached) < 1) >= 5
    # The same sigma gives the same minimum, not one far below it.
    assert abs(np.median(reached)) < 1


@pytest.mark.parametrize("shape", ["loop", "ellipse", "circle"])
def test_parameters_follow_the_references_conventions(xray_data, reference, shape):
    name = "stix/stix_2211120013_4-16keV.csv"
    found = xray.fit(xray.read(xray_data / name)[0], shape).sources[0]._asdict()
    expected = reference[name]["best_fits"][shape]
    assert found == pytest.approx({field: expected[field] for field in found}, rel=0.02)


@pytest.mark.slow
def test_a_network_retrained_from_another_seed_is_as_good(paper):
    data, _ = paper
    network = retrain.train_network("paper", seed=1)
    weights = np.ones(data["noisy"].shape)
    guess, _ = proposal.propose(PAPER, False, network, PAPER.uv, data["noisy"], weights)
    assert np.all(against_posterior_median(guess, data) < 1.25)
