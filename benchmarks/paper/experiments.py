"""The paper's experiments. Each returns what it measured, and its figures by number."""

import jax
import numpy as np

import jaxtopo as jt
from benchmarks.paper import figures
from jaxtopo import spaces, xray
from jaxtopo.xray.loop_space import loop_space, point_of
from jaxtopo.xray.presets import PAPER
from jaxtopo.xray.simulation import paper_flare

_CURVATURE = 0.05


def simple_loop(angle, curvature):
    """Return the loop of the simple scenario, in which only these two vary."""
    return xray.Loop(0.0, 0.0, 1000.0, 8.0, 5.0, angle, curvature)


def geometry(training):
    """Draw the telescope's frequencies, the two shapes, and the strip."""
    return {}, {4: figures.frequencies(), 5: figures.shapes(), 7: figures.strip(_CURVATURE)}


def circle(training):
    """Learn the angle of a point on the circle: on an interval, and on the circle itself."""
    space, random = spaces.Circle(360), np.random.default_rng(0)
    angles, truth = (random.uniform(0, 360, training.count(count)) for count in (37_500, 200_000))

    def points(angles):
        return np.stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))], axis=-1)

    reports = {}
    for name, learnt_on in {"naive": spaces.Interval(0, 360), "embedded": space}.items():
        # The paper does not give this network, so it is that of the simple scenario.
        options = training.options(f"circle-{name}", learnt_on, steps=4000, depth=4, epochs=100)
        inverse = jt.learn_inverse_from_examples(points(angles), angles, learnt_on, **options)
        found = [jt.predict(inverse, points(part)) for part in np.array_split(truth, 10)]
        reports[name] = jt.evaluate(space, np.concatenate(found), truth)
    return _worst_angles(reports, "value"), {2: figures.circle(reports)}


def pca(training):
    """Find the Moebius strip in the visibilities themselves."""
    points, data = _simple_examples(training.count(30_000))
    rows = np.hstack([data.real, data.imag])
    variances = np.linalg.svdvals(rows - rows.mean(axis=0)) ** 2
    measured = {"variance on three axes (%)": 100 * variances[:3].sum() / variances.sum()}
    return measured, {8: figures.manifold(data, points)}


def simple(training):
    """Learn the angle and the curvature without noise: on a flat box, and on the strip."""
    points, data = _simple_examples(training.count(50_000))
    strip = spaces.Moebius(_CURVATURE, 180, training.embedding)
    box = spaces.Product(
        angle=spaces.Interval(0, 180), offset=spaces.Interval(-_CURVATURE, _CURVATURE)
    )
    on_seam = simple_loop(np.zeros(5), np.linspace(-_CURVATURE, _CURVATURE, 5))

    reports, loops = {}, {"truth": on_seam}
    for name, learnt_on, epochs in (("naive", box, 1000), ("embedded", strip, 100)):
        options = training.options(f"simple-{name}", learnt_on, steps=4000, depth=4, epochs=epochs)
        inverse = jt.learn_inverse_from_examples(
            data, points, learnt_on, split=(3, 1, 1), **options
        )
        test = inverse.test
        reports[name] = jt.evaluate(strip, test.found, test.truth)
        found = jt.predict(inverse, xray.visibilities(on_seam, PAPER.uv))
        loops[name] = simple_loop(
            *(found if learnt_on is strip else (found["angle"], found["offset"]))
        )
    return _worst_angles(reports, "angle"), {9: figures.simple(reports), 10: figures.loops(loops)}


def complete(training):
    """Learn all seven parameters from noisy visibilities."""
    flares = jax.jit(jax.vmap(paper_flare))(
        jax.random.split(jax.random.key(0), training.count(100_000))
    )
    spine = spaces.Cone(
        spaces.Moebius(PAPER.curvature, 180, training.embedding), PAPER.eccentricity
    )
    space = loop_space(PAPER, spine=spine)
    options = training.options("complete", space, steps=12_000, depth=6, epochs=1000, dropout=0.5)
    examples = flares.values, point_of(flares.truth)
    report = jt.learn_inverse_from_examples(*examples, space, split=(3, 1, 1), **options).test

    errors = {name: 100 * error for name, error in report.relative_errors.items()}
    measured = {f"{name}, worst (% of range)": errors[name].max() for name in ("x", "y", "flux")}
    for name, label in figures.BOXES.items():
        measured[f"{label}, 75th percentile (% of range)"] = np.percentile(errors[name], 75)
    return measured, {11: figures.complete(report)}


def _simple_examples(count):
    points = spaces.Moebius(_CURVATURE, 180).sample(jax.random.key(0), (count,))
    return points._asdict(), np.asarray(xray.visibilities(simple_loop(*points), PAPER.uv))


def _worst_angles(reports, parameter):
    worst = {name: report.errors[parameter].max() for name, report in reports.items()}
    measured = {f"worst angle error, {name} (deg)": error for name, error in worst.items()}
    return measured | {"naive over embedded": worst["naive"] / worst["embedded"]}


EXPERIMENTS = {run.__name__: run for run in (geometry, circle, pca, simple, complete)}
