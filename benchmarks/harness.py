"""Timing one case in a process of its own, so that first calls are cold and memory is its own."""

import concurrent.futures
import dataclasses
import importlib.metadata
import multiprocessing
import os
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

DATA = Path(os.environ.get("JAXTOPO_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
_PACKAGES = (
    "jaxtopo",
    "jax",
    "flax",
    "optax",
    "numpy",
    "scipy",
    "optimistix",
    "scikit-learn",
    "pymoo",
    "spectral",
)
# Warm times are the median of this many rounds, or of those that fit in this many times `seconds`.
_ROUNDS, _PATIENCE = 5, 4
# No peer spends anything like this many seconds on compiling.
_LONG = 5


class Workload(NamedTuple):
    """A call to time, its items, figures of accuracy from its result, and its least seconds.

    `peer` is a name, and what builds the same work for a rival that is timed in the same process.
    """

    run: Callable[[], Any]
    items: int
    accuracy: Callable[[Any], dict[str, float]] = lambda _: {}
    floor: Callable[[], float] | None = None
    peer: "tuple[str, Callable[[], Workload]] | None" = None


@dataclasses.dataclass(frozen=True)
class Case:
    """One contender at one task. The task's peers are compared with its first case.

    Cases of one task that have a `size` share a process. One that is run `once` has no warm time.
    """

    task: str
    contender: str
    build: Callable[[], Workload]
    needs_data: bool = False
    size: int | None = None
    once: bool = False


def three_sizes(task: str, build: Callable[[int], Workload], least: int) -> list[Case]:
    """Return the cases of `task` at `least`, and at ten and a hundred times that."""
    return [
        Case(task, f"{n:,}", partial(build, n), size=n) for n in (least, 10 * least, 100 * least)
    ]


def measure(cases: list[Case], seconds: float) -> list[dict[str, Any]]:
    """Time `cases` in this process: each once cold, then warm for about `seconds`.

    Their rounds take turns, so that a busy spell of the machine slows all sizes alike.
    """

    def enough(times: list[Any]) -> bool:
        return len(times) == _ROUNDS or sum(wall for wall, _ in times) >= _PATIENCE * seconds

    workloads, results, rounds = [], [], [[] for _ in cases]
    for case in cases:
        workloads.append(case.build())
        results.append(_first_call(case, workloads[-1]))
    for _ in range(_ROUNDS):
        for case, workload, result, times in zip(cases, workloads, results, rounds, strict=True):
            if not case.once and not enough(times):
                *both, found = _timed(workload.run, seconds / _ROUNDS)
                times.append(both)
                result["accuracy"] = _figures(workload, found) if enough(times) else {}
                del found
    for workload, result, times in zip(workloads, results, rounds, strict=True):
        if times:
            result["wall_s"], result["cpu_s"] = map(statistics.median, zip(*times, strict=True))
        result["floor_s"] = workload.floor and workload.floor()
        result["peer"] = workload.peer and _rival(*workload.peer, seconds)
    return results


def measure_apart(cases: list[Case], seconds: float) -> list[dict[str, Any]]:
    """Run `measure` in a new process."""
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(measure, cases, seconds).result()


def _timed(run: Callable[[], Any], least: float) -> tuple[float, float, Any]:
    """Return the wall and CPU seconds for each call over at least `least` seconds, and a result."""
    calls, start, used = 0, time.perf_counter(), _cpu_seconds()
    while True:
        result = jax.block_until_ready(run())
        calls += 1
        if (wall := time.perf_counter() - start) >= least:
            return wall / calls, (_cpu_seconds() - used) / calls, result
        del result


def _first_call(case: Case, workload: Workload) -> dict[str, Any]:
    compiling, others = [], _usage()[1].ru_utime
    jax.monitoring.register_event_time_span_listener(
        lambda event, start, end, **_: (
            compiling.append((start, end)) if "compile" in event else None
        )
    )
    wall, cpu, result = _timed(workload.run, 0)
    return {
        "task": case.task,
        "contender": case.contender,
        "items": workload.items,
        "size": case.size,
        "first_call_s": wall,
        "compile_s": _covered(compiling),
        "wall_s": wall,
        "cpu_s": cpu,
        "peak_mb": _peak_megabytes(command=_usage()[1].ru_utime - others > cpu / 2),
        "accuracy": _figures(workload, result) if case.once else {},
    }


def _rival(name: str, build: Callable[[], Workload], seconds: float) -> dict[str, Any]:
    """Return the peer's warm time for each item. A call that is long anyway is not repeated."""
    workload = build()
    wall, _, result = _timed(workload.run, 0)
    if wall < _LONG:
        wall = min(wall, _timed(workload.run, seconds / 2)[0])
    return {"name": name, "item_s": wall / workload.items, "accuracy": _figures(workload, result)}


def _figures(workload: Workload, result: Any) -> dict[str, Any]:
    return {k: np.asarray(value, float).tolist() for k, value in workload.accuracy(result).items()}


def environment() -> dict[str, Any]:
    """Return the versions and the device."""
    return {
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in _PACKAGES},
        "device": jax.devices()[0].device_kind,
        "machine": platform.machine(),
        "cores": os.cpu_count(),
    }


def _usage() -> list[resource.struct_rusage]:
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def _cpu_seconds() -> float:
    """Count every thread, and the commands that a case runs."""
    return sum(usage.ru_utime + usage.ru_stime for usage in _usage())


def _peak_megabytes(command: bool) -> float | None:
    """Return the peak. A command inherits this process's, so below that its own is unknown."""
    own, others = (u.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3) for u in _usage())
    if command:
        return others if others > own else None
    return own


def _covered(spans: list[tuple[float, float]]) -> float:
    """Return the time inside any span. Tracing nests, so their sum would count some twice."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
