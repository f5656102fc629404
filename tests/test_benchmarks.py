"""The benchmarks measure what they say. Nothing here is judged by time."""

import json

import numpy as np
import pytest

from benchmarks import __main__ as runner
from benchmarks import forward, numpy_peer
from jaxtopo import xray


def test_the_numpy_peer_is_the_same_model():
    loops = forward.paper_loops(700)
    ours = xray.visibilities(xray.Loop(*loops.T), forward.UV)
    assert np.max(np.abs(numpy_peer.visibilities(loops, forward.UV) - ours) / loops[:, 2:3]) < 2e-6


@pytest.mark.parametrize("batch_jacobian", [False, True])
def test_the_scipy_peer_finds_a_minimum(batch_jacobian):
    values = numpy_peer.visibilities([[3, -4, 9000, 10, 4, 100, 0.03]], forward.UV)[0]
    arguments = forward.UV, values, 100, *forward.PAPER_BOUNDS, np.full(7, 0.5), batch_jacobian
    assert numpy_peer.scipy_fit(*arguments) < 0.01


def test_a_run_reports_contender_and_peer(tmp_path, capsys):
    runner.main(only="batch of 2,000", seconds=0.01, out=tmp_path / "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    ours, peer = report["results"]
    assert (ours["contender"], peer["contender"]) == ("jaxtopo", "NumPy")
    assert (ours["compile_s"] > 0, peer["compile_s"]) == (True, 0)
    assert ours["accuracy"]["worst error / flux"] < 2e-6
    assert {"jax", "device"} <= set(report["environment"])
    assert capsys.readouterr().out.count("\n| ") == 3
