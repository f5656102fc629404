"""The drivers that no other file covers, each at three sizes, beside the plainest way to do it."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import jaxtopo as jt
from benchmarks import forward, sources
from benchmarks.harness import Case, Workload, three_sizes
from benchmarks.kernels import uniform
from benchmarks.problems import PROBLEMS
from benchmarks.sets.cases import clouds, sphere
from benchmarks.unmixing.scenes import large_blocks, large_spectra
from jaxtopo import unmixing, xray

_USUAL = PROBLEMS["two angles and a gain"]
_SHORT = {"steps": 100, "progress": False}


def _in_folder(work):
    """Return a call of `work(folder)`, with a scratch folder that lasts as long as the call."""
    folder = tempfile.TemporaryDirectory()
    return lambda: work(Path(folder.name))


def _reading(read, text, size, accuracy):
    """Time the reading of a CSV file, beside pandas, which makes no checks."""
    import pandas

    ours, theirs = (
        _in_folder(
            lambda folder, way=way: (folder / "f.csv").write_text(text) and way(folder / "f.csv")
        )
        for way in (read, pandas.read_csv)
    )
    return Workload(
        ours, size, accuracy, peer=("`pandas.read_csv`", partial(Workload, theirs, size))
    )


def _evaluating(size):
    points = _USUAL.examples(size)[0]
    return Workload(partial(jt.evaluate, _USUAL.space, points, points), size)


def _saving(size):
    network = jt.MLP(_USUAL.space.embedding_dimension, round((size / 4) ** 0.5))
    model = jt.learn_inverse(_USUAL.forward, _USUAL.space, network=network, steps=1)
    run = _in_folder(lambda folder: jt.save(model, folder / "m") or jt.load(folder / "m"))
    data = _USUAL.examples(8)[1]

    def change(loaded):
        return {
            "change": np.abs(
                jt.predict(loaded, data)["gain"] - jt.predict(model, data)["gain"]
            ).max()
        }

    return Workload(run, size, change)


def _field(size):
    from sklearn.neural_network import MLPRegressor

    points, tests = uniform(2)(size), 0.1 + 0.8 * uniform(2)(999)
    values = np.sin(5 * points).sum(axis=1)

    def error(predict):
        return {"RMSE": np.sqrt(np.mean((predict(tests) - np.sin(5 * tests).sum(axis=1)) ** 2))}

    def by_scikit_learn():
        with warnings.catch_warnings(action="ignore"):
            return MLPRegressor(random_state=0).fit(points, values).predict

    peer = "scikit-learn's MLP", partial(Workload, by_scikit_learn, size, error)
    return Workload(partial(jt.fit_field, points, values, **_SHORT), size, error, peer=peer)


def _surface(size):
    cloud, exact = (clouds(np.random.default_rng(n), n, e)[0] for n, e in ((size, 0.01), (999, 0)))
    run = partial(jt.fit_surface, cloud, **_SHORT)
    return Workload(run, size, lambda it: {"mean value on the surface": np.abs(it(exact)).mean()})


def _mesh(size):
    from skimage.measure import marching_cubes

    side = round(size ** (1 / 3))

    def error(vertices):
        return {"distance": np.abs(np.linalg.norm(vertices, axis=1) - 2).max()}

    def by_scikit_image():
        x, y, z = np.ix_(*[np.linspace(-3, 3, side)] * 3)
        return marching_cubes(x * x + y * y + z * z - 4, 0)[0] * 6 / (side - 1) - 3

    run = partial(jt.surface_mesh, sphere, [(-3, 3)] * 3, side)
    peer = "scikit-image", partial(Workload, by_scikit_image, size, error)
    return Workload(run, size, lambda mesh: error(mesh.vertices), peer=peer)


def _moments(size):
    return Workload(partial(xray.moments, xray.Loop(*forward.paper_loops(size).T)), size)


def _flare_file(size):
    flare = xray.demo_flare()[0]
    columns = np.column_stack([flare.uv, flare.values.real, flare.values.imag, flare.sigma])
    rows = [f"{time},{','.join(map(str, row))}" for time in range(size) for row in columns]
    text = "\n".join(["time,u,v,re,im,sigma", *rows])
    return _reading(xray.read, text, size, lambda read: {"slices": len(read)})


def _flare_table(size):
    fits = xray.fit(sources.mixture("circle", size)[1].unbatched(), "circle")
    return Workload(
        _in_folder(
            lambda folder: (xray.table(fits), xray.save(fits, folder / "f.csv", overwrite=True))
        ),
        size,
    )


def _flare_map(size):
    place = {"centre": (900, 250), "roll": 5, "observer": (-20, 8, 0.6), "time": "2022-11-12"}
    fit = xray.fit(xray.demo_flare()[0].with_meta(**place), "circle")
    return Workload(
        _in_folder(
            lambda folder: xray.save_map(
                fit, folder / "m.fits", size=round(size**0.5), overwrite=True
            )
        ),
        size,
    )


def _cube_file(size):
    cube = uniform(200)(size)
    ours, theirs = (
        _in_folder(
            lambda folder, way=way: (
                np.save(folder / "c.npy", cube) or np.array(way(folder / "c.npy")[:])
            )
        )
        for way in (unmixing.read, partial(np.load, mmap_mode="r"))
    )
    peer = "`numpy.load`", partial(Workload, theirs, size)
    return Workload(ours, size, lambda read: {"change": np.abs(read - cube).max()}, peer=peer)


def _library(size):
    rows = [["name", *range(400, 600)], *(["mineral", *row] for row in uniform(200)(size))]
    text = "\n".join(",".join(map(str, row)) for row in rows)
    spectra = large_spectra()
    return _reading(
        lambda path: unmixing.read_library(path).identify(spectra), text, size, lambda _: {}
    )


def _matching(size):
    spectra = np.vstack([uniform(200)(size - 4), large_spectra()])
    return Workload(
        partial(unmixing.match, spectra, large_spectra()), size, lambda it: {"SAD": it.sad}
    )


def _counting(size):
    run = partial(unmixing.estimate_count, np.vstack(list(large_blocks(size))))
    return Workload(run, size, lambda it: {"materials, of 4": it.n_endmembers})


def _examples_and_points():
    flare = xray.demo_flare()[0]
    return xray.as_observation(flare), xray.stix_uv(), xray.paper_uv(), unmixing.demo_scene()


# A name, what makes the work of a size, and the smallest size.
DRIVERS = [
    ("`evaluate`, rows", _evaluating, 1000),
    ("`save` and `load`, weights", _saving, 10_000),
    ("`fit_field` and `fit_fields`, 100 steps, samples", _field, 1000),
    ("`fit_surface` and `fit_surfaces`, 100 steps, points", _surface, 500),
    ("`surface_mesh`, cells", _mesh, 20_000),
    ("`xray.moments`, loops", _moments, 1000),
    ("`xray.read`, slices", _flare_file, 10),
    ("`xray.table` and `xray.save`, fits", _flare_table, 10),
    ("`xray.save_map`, pixels", _flare_map, 10_000),
    ("`unmixing.read`, pixels", _cube_file, 1000),
    ("`read_library` and `identify`, spectra", _library, 10),
    ("`match`, spectra", _matching, 100),
    ("`estimate_count`, pixels", _counting, 1000),
]
CASES = [
    *(case for name, *rest in DRIVERS for case in three_sizes(f"Driver: {name}", *rest)),
    Case(
        "Driver: `demo_flare`, `as_observation`, `stix_uv`, `paper_uv` and `demo_scene`",
        "jaxtopo",
        partial(Workload, _examples_and_points, 1),
    ),
]
