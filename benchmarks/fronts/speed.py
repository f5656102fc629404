"""Fronts beside NSGA-II, and the time of the kernels, queries and networks."""

from functools import partial
from types import SimpleNamespace

import numpy as np

import jaxtopo as jt
from benchmarks.fronts import peers
from benchmarks.fronts.problems import HARD, TWO, zdt1
from benchmarks.fronts.scores import scores, true_set
from benchmarks.harness import Case, Workload, three_sizes
from benchmarks.sets.cases import precision_and_recall

PAPER = {"case1": "Case I", "case2": "Case II", "tnk": "Case III"}


def set_scores(indicator, name):
    """Return precision and recall at 1% of the box, against the exact Pareto set."""
    truth = SimpleNamespace(bounds=TWO[name].bounds, exact=true_set(name)[0][::20])
    return precision_and_recall(indicator, truth)


def _ours(name, count, size=None, dtype=None):
    def accuracy(front):
        counts = {"evaluations/derivatives": [front.n_evaluations, front.n_derivatives]}
        return scores(name, front.values) | counts

    case = zdt1(size) if size else peers.ALL[name]
    return Workload(
        partial(jt.pareto_front, n_points=count, dtype=dtype, **case._asdict()), 1, accuracy
    )


def _nsga2(name, count):
    run = partial(peers.nsga2, peers.theirs(name), count)
    return Workload(run, 1, lambda found: scores(name, found[0]) | {"evaluations": found[1]})


def _queries(count):
    front = jt.pareto_front(**TWO["osy"]._asdict())
    run = partial(front.at, np.random.default_rng(0).random(count))
    return Workload(run, count, lambda found: {"distance": scores("osy", found.values)["distance"]})


def _indicator(name, steps=3000):
    run = partial(jt.pareto_indicator, progress=False, steps=steps, **TWO[name]._asdict())
    return Workload(run, 1, lambda it: {"precision/recall": set_scores(it, name)})


def _network(name, steps=2000):
    run = partial(
        jt.learn_front, jt.pareto_front(**TWO[name]._asdict()), steps=steps, progress=False
    )
    return Workload(run, 1, lambda it: {"parts": len(it.inputs), "mean/largest error": it.error})


def _beside_nsga2(count):
    return _ours("bnh", count)._replace(peer=("NSGA-II", partial(_nsga2, "bnh", count)))


def _beside(name, count):
    task = f"Fronts: {name}, {count:,} points"
    needs_data = name in ("dtlz2", "kursawe", "welded_beam")
    yield Case(task, "jaxtopo", partial(_ours, name, count), needs_data)
    yield Case(task, "NSGA-II", partial(_nsga2, name, count), needs_data, once=count > 100)


CASES = [
    *(case for name in (*PAPER, *HARD) for case in _beside(name, 100)),
    *(
        case
        for name in ("case1", "tnk", "zdt1", "osy", "truss2d", "dtlz2")
        for case in _beside(name, 1000)
    ),
    *(
        Case("Fronts: zdt1, 100 points", f"{n} unknowns", partial(_ours, "zdt1", 100, n))
        for n in (3, 30, 300)
    ),
    *(
        Case("Fronts: `pareto_front`, tnk", f"{n:,} points", partial(_ours, "tnk", n), size=n)
        for n in (1000, 10_000, 100_000)
    ),
    *three_sizes("Fronts: `pareto_front`, bnh, points", _beside_nsga2, 10),
    *three_sizes("Fronts: tnk in float32, points", partial(_ours, "tnk", dtype="float32"), 100),
    *three_sizes("Fronts: `at` on osy, positions", _queries, 100),
    *three_sizes("Fronts: `pareto_indicator`, case2, steps", partial(_indicator, "case2"), 30),
    *three_sizes("Fronts: `learn_front`, osy, steps", partial(_network, "osy"), 20),
    *(Case("Fronts: `pareto_indicator`", name, partial(_indicator, name)) for name in PAPER),
    *(Case("Fronts: `learn_front`", name, partial(_network, name)) for name in ("tnk", "osy")),
]
