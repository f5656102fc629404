"""Unmixing beside its peers, abundances beside SciPy, and cubes of millions of pixels."""

import atexit
import shutil
import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
from scipy.optimize import nnls

import jaxtopo as jt
from benchmarks.commands import command
from benchmarks.harness import Case, Workload, three_sizes
from benchmarks.unmixing import scenes
from benchmarks.unmixing.peers import PEERS
from jaxtopo import unmixing


def _scene(name):
    scene = scenes.real(name)
    run = partial(jt.unmix, scene.cube, len(scene.endmembers))
    return Workload(run, 1, lambda it: scenes.scores(scene, it.endmembers, it.abundances))


def _peer(name, peer):
    scene = scenes.real(name)
    pixels = scene.cube.reshape(-1, scene.cube.shape[-1]).astype(float)
    run = partial(PEERS[peer], pixels, len(scene.endmembers), 0)
    return Workload(run, 1, partial(scenes.scores, scene))


def _mixed(count, size):
    spectra, generator = scenes.large_spectra(count=count), np.random.default_rng(0)
    pixels = generator.dirichlet(np.full(count, 0.3), size).astype("f") @ spectra.astype("f")
    return pixels + 0.01 * generator.standard_normal(pixels.shape, np.float32), spectra


def by_nnls(pixels, spectra):
    """Return SciPy's amounts, one pixel at a time."""
    columns = np.ascontiguousarray(spectra.T)
    return np.array([nnls(columns, pixel)[0] for pixel in pixels])


def _abundances(count, size, dtype=None):
    pixels, spectra = _mixed(count, size)
    exact = by_nnls(pixels[:1000].astype(float), spectra)
    pixels = pixels.astype(dtype) if dtype else jax.device_put(pixels)

    def run():
        with jax.enable_x64(dtype == "float64"):
            return jt.abundances(pixels, spectra, "nnls")

    return Workload(run, size, lambda it: {"error": np.abs(np.asarray(it)[:1000] - exact).max()})


def _scipy_abundances(count):
    pixels, spectra = _mixed(count, 10_000)
    return Workload(partial(by_nnls, pixels.astype(float), spectra), len(pixels))


def _large(size):
    cube = np.empty((size // 1000, 1000, 200), np.float32)
    for index, block in enumerate(scenes.large_blocks(size)):
        cube[100 * index : 100 * index + 100] = block
    peer = (
        "VCA, without maps",
        lambda: Workload(partial(PEERS["VCA"], cube.reshape(size, -1), 4, 0), size, _sad),
    )
    return Workload(partial(jt.unmix, cube, 4), size, lambda it: _sad(it.endmembers), peer=peer)


def _sad(spectra):
    return {"SAD": unmixing.match(spectra, scenes.large_spectra()).sad}


def _network_steps(steps):
    scene = unmixing.demo_scene()
    run = partial(unmixing.learn_unmixer, scene.cube, 4, steps=steps, progress=False)
    return Workload(run, steps, lambda it: scenes.scores(scene, it.endmembers))


def _file(size):
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    with (folder / "cube.img").open("wb") as file:
        for block in scenes.large_blocks(size):
            file.write(block.swapaxes(1, 2).tobytes())
    sides = f"samples = 1000\nlines = {size // 1000}\nbands = 200"
    (folder / "cube.hdr").write_text(f"ENVI\n{sides}\ndata type = 4\ninterleave = bil\n")
    return command("jaxtopo", "unmix", folder / "cube.hdr", "-k", "4", items=size)


def _network(from_default):
    scene = scenes.real("Jasper")
    run = partial(
        unmixing.learn_unmixer, scene.cube, jt.unmix(scene.cube, 4) if from_default else 4
    )
    return Workload(run, 1, lambda it: scenes.scores(scene, it.endmembers, it(scene.cube)))


def _abundance_cases(count):
    task = f"Unmixing: abundances of {count} spectra, 200 bands"
    yield Case(task, "jaxtopo, 10,000 pixels", partial(_abundances, count, 10_000))
    for dtype in ("float32", "float64"):
        yield Case(task, f"jaxtopo, from NumPy {dtype}", partial(_abundances, count, 10_000, dtype))
    yield Case(task, "SciPy `nnls`", partial(_scipy_abundances, count))


def _scene_cases(name):
    yield Case(f"Unmixing: {name}", "jaxtopo", partial(_scene, name), True)
    yield from (Case(f"Unmixing: {name}", peer, partial(_peer, name, peer), True) for peer in PEERS)


_JASPER = partial(command, "jaxtopo", "unmix", scenes.FOLDER / "jasperRidge2_R198.mat", "-k", "4")
CASES = [
    *(case for name in scenes.REAL for case in _scene_cases(name)),
    *(case for count in (4, 12, 20) for case in _abundance_cases(count)),
    *(
        Case("Unmixing: `unmix`, 200 bands", f"{n:,} pixels", partial(_large, n), size=n)
        for n in (10**4, 10**5, 10**6)
    ),
    Case("Unmixing: `learn_unmixer`, Jasper", "from `unmix`", partial(_network, True), True),
    Case("Unmixing: `learn_unmixer`, Jasper", "random start", partial(_network, False), True),
    *three_sizes("Unmixing: `learn_unmixer`, random start, steps", _network_steps, 30),
    Case("Command: `jaxtopo unmix`, Jasper", "jaxtopo", _JASPER, True),
    *(
        Case(
            "Command: `jaxtopo unmix`, ENVI",
            f"{n:,} pixels, {n * 8e-7:.2g} GB",
            partial(_file, n),
            size=n,
        )
        for n in (50_000, 500_000, 5_000_000)
    ),
]
