"""The `jaxtopo` command."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from jaxtopo import xray
from jaxtopo.inverse.sampling import require_samples
from jaxtopo.progress import progress_bar
from jaxtopo.storage import csv_bytes, write_new
from jaxtopo.xray.fitting import failure
from jaxtopo.xray.presets import preset_named
from jaxtopo.xray.result import overview
from jaxtopo.xray.shapes import shape_named
from jaxtopo.xray.sources import Source

BAD_INPUT = 2
_DEFAULT_OUT = Path("jaxtopo-output")

Out = Annotated[Path, typer.Option(help="Folder for the results. Nothing in it is replaced.")]

app = typer.Typer(
    help="A network proposes, a solver refines, and the result says how well it holds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def fit(
    files: Annotated[list[Path], typer.Argument(help="CSV files of label, u, v, re, im, sigma.")],
    shape: Annotated[str, typer.Option(help="loop, ellipse or circle.")] = "loop",
    out: Out = _DEFAULT_OUT,
    preset: Annotated[str, typer.Option(help="stix for real data, or paper.")] = "stix",
    samples: Annotated[
        int, typer.Option(help="Take the errors from this many posterior samples, such as 256.")
    ] = 0,
    pictures: Annotated[bool, typer.Option(help="Draw a picture of each fit.")] = True,
) -> None:
    """Fit a source to the visibilities in each file."""
    with _stopping_on_bad_input():
        shape_named(shape)
        preset_named(preset)
        if samples:
            require_samples(samples)

    paths, observations, causes = [], [], []
    for path in files:
        try:
            slices = xray.read(path)
        except (OSError, ValueError) as error:
            causes.append(error)
        else:
            observations += slices
            paths += [path] * len(slices)

    results = []
    fits = xray.fit(observations, shape, preset=preset, samples=samples)
    for path, observation, result in zip(paths, observations, fits, strict=True):
        if cause := failure(result):
            causes.append(f"{path}{result.name.removeprefix(path.stem)}: {cause}")
        else:
            results.append((path, observation, result))

    for cause in causes:
        _complain(cause)
    if results:
        _report(results, out, pictures)
    if causes:
        raise typer.Exit(BAD_INPUT)


@app.command()
def demo(
    out: Out = _DEFAULT_OUT,
    seed: Annotated[int, typer.Option(help="Seeds the noise.", min=0, max=2**31 - 1)] = 0,
) -> None:
    """Fit a simulated flare, and show the truth beside the fit."""
    observation, truth = xray.demo_flare(seed)
    _report([(Path(), observation, xray.fit(observation, "loop"))], out, True, truth)


def _report(
    results: list[tuple[Path, xray.Observation, xray.Fit]],
    out: Path,
    pictures: bool,
    truth: Source | None = None,
) -> None:
    """Print the fits, then write their table and pictures."""
    import pandas

    table = pandas.concat([result.table() for *_, result in results], ignore_index=True)
    first = results[0][2]
    if len(results) == 1:
        print(first.summary(truth))
    else:
        print(overview(table, first.sources[0]._fields))
    if truth is None:
        table.insert(0, "file", [str(path) for path, *_ in results])
    else:
        table = table.assign(**{f"{name}_truth": value for name, value in truth._asdict().items()})

    with _stopping_on_bad_input():
        out.mkdir(parents=True, exist_ok=True)
        stem = f"{first.name}_{first.shape}" if len(results) == 1 else f"{first.shape}_fits"
        print(f"wrote {write_new(out, stem, '.csv', csv_bytes(table))}")
        if pictures:
            from jaxtopo import plot

            with progress_bar(len(results), "drawing", "picture") as bar:
                for _, observation, result in results:
                    picture = plot.flare_png(observation, result, truth)
                    path = write_new(out, f"{result.name}_{result.shape}", ".png", picture)
                    bar.write(f"wrote {path}")
                    bar.update()


@contextlib.contextmanager
def _stopping_on_bad_input() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        _complain(error)
        raise typer.Exit(BAD_INPUT) from None


def _complain(cause: Exception | str) -> None:
    if isinstance(cause, OSError) and cause.filename:
        cause = f"{cause.filename}: {cause.strerror}"
    typer.echo(f"error: {' '.join(str(cause).splitlines())}", err=True)
