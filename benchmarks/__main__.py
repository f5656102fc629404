"""Run the benchmarks, and print them as a Markdown table."""

import itertools
import json
import re
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import (
    commands,
    core,
    coverage,
    drivers,
    fits,
    forward,
    harness,
    kernels,
    report,
    sources,
)
from benchmarks.fronts import speed as fronts
from benchmarks.sets import speed as sets
from benchmarks.unmixing import speed as unmixing

_PARTS = (
    forward,
    fits,
    sources,
    coverage,
    core,
    sets,
    fronts,
    unmixing,
    commands,
    kernels,
    drivers,
)
CASES = [case for part in _PARTS for case in part.CASES]
_DOCS = Path(__file__).parents[1] / "docs"


def main(
    only: Annotated[str, typer.Option(help="Run the tasks whose name matches this.")] = "",
    seconds: Annotated[float, typer.Option(help="Time to spend warm on each case.")] = 0.5,
    out: Annotated[Path | None, typer.Option(help="Also write the results as JSON.")] = None,
    load: Annotated[Path | None, typer.Option(help="Take a run's JSON, and time nothing.")] = None,
    against: Annotated[Path | None, typer.Option(help="Compare with an earlier run.")] = None,
    docs: Annotated[bool, typer.Option(help="Rewrite the docs' table and plot.")] = False,
):
    """Time each kernel, driver and command, beside its peers and at three sizes."""
    run = json.loads(load.read_text()) if load else _timed(only, seconds, out)
    if against:
        print("\n" + report.comparison(json.loads(against.read_text())["results"], run["results"]))
    if docs:
        page = "# Every measurement\n\n[Performance](performance.md) gives the method. This run had"
        setting = ", ".join(f"{name} {value}" for name, value in run["environment"].items())
        (_DOCS / "measurements.md").write_text(
            f"{page}\n{setting}.\n\n{report.table(run['results'])}\n"
        )
        report.scaling_plot(run["results"], _DOCS / "scaling.png")


def _timed(only, seconds, out):
    run = {"environment": harness.environment(), "results": []}
    print(run["environment"], report.HEADER, sep="\n\n")
    chosen = (case for case in CASES if re.search(only, case.task, re.IGNORECASE))
    for task, group in itertools.groupby(chosen, lambda case: case.task):
        cases, results = list(group), []
        if any(case.needs_data for case in cases) and not harness.DATA.is_dir():
            print(f"| {task} | skipped: set JAXTOPO_DATA |")
            continue
        for together in [cases] if cases[0].size else [[case] for case in cases]:
            results += harness.measure_apart(together, seconds)
        print(*(report.table_row(result, results[0]) for result in results), sep="\n", flush=True)
        run["results"] += results
        if out:
            out.write_text(json.dumps(run, indent=1))
    return run


if __name__ == "__main__":
    typer.run(main)
