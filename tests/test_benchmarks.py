"""The benchmarks measure what they say. Nothing here is judged by time."""

import inspect
import json

import jax
import numpy as np
import pytest
import typer

import jaxtopo as jt
from benchmarks import __main__ as runner
from benchmarks import forward, numpy_peer, pair_network, scipy_circles, sources
from benchmarks.paper import __main__ as paper
from benchmarks.paper.training import Training
from jaxtopo import spaces, xray


def test_the_numpy_peer_is_the_same_model():
    loops = forward.paper_loops(700)
    ours = xray.visibilities(xray.Loop(*loops.T), forward.UV)
    assert np.max(np.abs(numpy_peer.visibilities(loops, forward.UV) - ours) / loops[:, 2:3]) < 2e-6


@pytest.mark.parametrize("batch_jacobian", [False, True])
def test_the_scipy_peer_finds_a_minimum(batch_jacobian):
    values = numpy_peer.visibilities([[3, -4, 9000, 10, 4, 100, 0.03]], forward.UV)[0]
    arguments = forward.UV, values, 100, *forward.PAPER_BOUNDS, np.full(7, 0.5), batch_jacobian
    assert numpy_peer.scipy_fit(*arguments) < 0.01


def test_the_two_circle_peer_finds_our_minimum_and_errors():
    observation = sources.mixture("circle+circle", 1)[1].unbatched()[0]
    ours = xray.fit(observation, "circle+circle")
    found, errors = scipy_circles.fit_two(observation, 30)
    assert scipy_circles.chi2_of(found, observation) == pytest.approx(ours.chi2, abs=0.01)
    np.testing.assert_allclose(np.sort(errors), np.sort(np.ravel(ours.errors)), rtol=0.05)


@pytest.mark.slow
def test_the_pair_network_starts_most_simulated_pairs():
    _, *noisy = jax.vmap(pair_network.pair_flare)(jax.random.split(jax.random.key(1), 100))
    observation = xray.Observation(xray.stix_uv(), *noisy)
    assert np.median(pair_network.refined_chi2(pair_network.train(500), observation)) < 45


@pytest.mark.slow
def test_a_run_reports_contender_and_peer(tmp_path, capsys):
    runner.main(only="batch of 2,000", seconds=0.01, out=tmp_path / "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    ours, peer = report["results"]
    assert (ours["contender"], peer["contender"]) == ("jaxtopo", "NumPy")
    assert (ours["compile_s"] > 0, peer["compile_s"]) == (True, 0)
    assert ours["accuracy"]["worst error / flux"] < 2e-6
    assert {"jax", "device"} <= set(report["environment"])
    assert capsys.readouterr().out.count("\n| ") == 3
    ours["wall_s"] /= 2
    (tmp_path / "old.json").write_text(json.dumps(report))
    runner.main(load=tmp_path / "run.json", against=tmp_path / "old.json")
    assert "| jaxtopo | 1.00 | 2.00 | 1.00 | worse |" in capsys.readouterr().out


def test_every_public_function_is_timed_and_at_three_sizes_if_it_has_a_size():
    named = " ".join(f"{case.task} {case.contender}" for case in runner.CASES)
    public = {n: getattr(part, n) for part in (jt, xray, spaces, jt.unmixing) for n in part.__all__}
    functions = [name for name, item in public.items() if inspect.isfunction(inspect.unwrap(item))]
    assert len(functions) > 40
    assert [name for name in functions if f"{name}`" not in named] == []
    sized = " ".join(case.task for case in runner.CASES if case.size)
    fixed = {"check_laws", "as_observation", "demo_flare", "demo_scene", "paper_uv", "stix_uv"}
    assert {name for name in functions if f"{name}`" not in sized} == fixed


def test_the_figures_that_need_no_training_are_drawn(tmp_path, capsys):
    paper.main(["geometry", "pca"], tmp_path, share=0.02)
    assert {path.stem for path in tmp_path.iterdir()} == {f"figure_{n}" for n in (4, 5, 7, 8)}
    assert 60 < measured(capsys)["variance on three axes (%)"] < 80


def measured(capsys):
    rows = [line.split(" | ")[1:] for line in capsys.readouterr().out.splitlines()[2:]]
    return {name: float(value.strip("| ")) for name, value in rows}


@pytest.mark.slow
def test_the_strip_beats_the_flat_box_in_the_simple_scenario(tmp_path, capsys):
    paper.main(["simple"], tmp_path, steps=600, share=0.2)
    figures = measured(capsys)
    assert figures["worst angle error, embedded (deg)"] < 1
    assert figures["naive over embedded"] > 20
    assert {path.stem for path in tmp_path.iterdir()} == {f"figure_{n}" for n in (9, 10)}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["complete", "circle", "simple"])
def test_the_papers_own_network_takes_a_few_steps(name, tmp_path, capsys):
    paper.main([name], tmp_path, paper_network=True, steps=2, share=0.002)
    assert np.isfinite(list(measured(capsys).values())).all()


def test_the_papers_settings_are_its_own_and_need_a_gpu(monkeypatch):
    options = Training(paper=True).options("", spaces.Circle(), steps=1, depth=6, epochs=1000)
    assert (options["network"].width, options["network"].depth, options["epochs"]) == (
        3000,
        6,
        1000,
    )
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    with pytest.raises(typer.BadParameter, match="without a GPU"):
        paper.main(paper_network=True)
