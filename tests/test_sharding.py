"""Several devices and several processes give the answers of one, and a killed run goes on."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxtopo as jt
from tests.conftest import ROOT


def launch(job, *arguments, devices=1):
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "PYTHONPATH": str(ROOT),
    }
    command = [sys.executable, "-m", "tests.sharded_jobs", job, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True)


def pair(job):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return [launch(job, port, index) for index in range(2)]


def finished(*processes):
    try:
        printed = [process.communicate(timeout=600)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), "\n".join(printed)
    return printed


def assert_same(name, expected):
    found = np.load(f"{name}.npz")
    assert set(found) == set(expected)
    for job in found:
        np.testing.assert_allclose(found[job], expected[job], rtol=2e-4, atol=2e-4, err_msg=job)


@pytest.mark.slow
def test_four_devices_and_two_processes_match_one_device():
    finished(launch("everything"), launch("everything", devices=4))
    finished(*pair("everything"))
    for name in ("everything-4-0", "everything-2-0", "everything-2-1"):
        assert_same(name, np.load("everything-1-0.npz"))


@pytest.mark.slow
def test_a_killed_process_resumes_from_the_checkpoint_and_only_one_prints():
    first, second = pair("long_training")
    while not Path("halfway").exists() and first.poll() is None:
        time.sleep(0.05)
    second.kill()
    first.kill()
    assert not Path("long_training-2-0.npz").exists()
    bar, silence = finished(*pair("long_training"))
    assert ("training" in bar, "training" in silence) == (True, False)
    resumed = dict(np.load("long_training-2-0.npz"))

    Path("run.safetensors").unlink()
    finished(launch("long_training"))
    whole = dict(np.load("long_training-1-0.npz"))
    assert resumed.pop("steps taken") < whole.pop("steps taken") - 100
    np.testing.assert_allclose(resumed["answers"], whole["answers"], atol=1e-3)


def test_a_mesh_must_be_one():
    with pytest.raises(TypeError, match=r"jax\.make_mesh"):
        jt.zero_set(lambda x: x, [(-1, 1)], mesh=jax.devices())
