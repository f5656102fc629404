"""Reproduce the paper: `python -m benchmarks.paper [EXPERIMENT...] --out DIR`."""

import time
from pathlib import Path
from typing import Annotated

import jax
import typer

from benchmarks.paper.experiments import EXPERIMENTS
from benchmarks.paper.training import Training


def main(
    experiments: Annotated[list[str] | None, typer.Argument(help=", ".join(EXPERIMENTS))] = None,
    out: Annotated[Path, typer.Option(help="The folder for the figures.")] = Path("jaxtopo-output"),
    paper_network: Annotated[
        bool, typer.Option(help="Use the paper's own architecture and schedule.")
    ] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="Train for only this long.")] = None,
    share: Annotated[float, typer.Option(min=0.001, max=1, help="Of the examples.")] = 1.0,
):
    """Run the paper's experiments, print what they measure, and draw their figures."""
    if unknown := set(experiments or ()) - set(EXPERIMENTS):
        raise typer.BadParameter(f"{', '.join(unknown)} is not among {', '.join(EXPERIMENTS)}")
    if paper_network and not steps and jax.default_backend() == "cpu":
        raise typer.BadParameter("the paper's schedule takes days without a GPU: add --steps")
    out.mkdir(parents=True, exist_ok=True)
    training = Training(paper_network, steps, share, checkpoints=None if steps else out)

    print("| Experiment | Measure | Value |\n|---|---|---|")
    for name in experiments or EXPERIMENTS:
        start = time.perf_counter()
        measured, figures = EXPERIMENTS[name](training)
        for number, figure in figures.items():
            figure.savefig(out / f"figure_{number}.png", dpi=80)
        for measure, value in (measured | {"time (s)": time.perf_counter() - start}).items():
            print(f"| {name} | {measure} | {value:.4g} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
