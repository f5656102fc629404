"""The `jaxtopo` command."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from jaxtopo import xray
from jaxtopo.extras import require_extra
from jaxtopo.progress import progress_bar
from jaxtopo.storage import csv_bytes, write_new
from jaxtopo.xray import maps, report, saving, tables
from jaxtopo.xray.fitting import failure
from jaxtopo.xray.frames import frame_named
from jaxtopo.xray.reader import require_selection
from jaxtopo.xray.shapes import candidates_named
from jaxtopo.xray.sources import Source

BAD_INPUT = 2
_DEFAULT_OUT = Path("jaxtopo-output")
_FAULTS = (OSError, ValueError, ImportError)

Out = Annotated[Path, typer.Option(help="Folder for the results. Nothing in it is replaced.")]
Pair = tuple[float, float] | None

app = typer.Typer(
    help="A network proposes, a solver refines, and the result says how well it holds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


class _Slice(NamedTuple):
    path: Path
    observation: xray.Observation

    def __str__(self) -> str:
        rest = self.observation.name.removeprefix(self.path.stem)
        return f"{self.path}{rest if rest[:1] in ('', ' ') else f' ({rest})'}"


class _Run:
    """What has gone wrong so far. One bad file or slice costs only its own result."""

    def __init__(self) -> None:
        self.failed = False

    def complain(self, cause: Exception | str, subject: object = None) -> None:
        if isinstance(cause, OSError) and cause.filename:
            cause = f"{cause.filename}: {cause.strerror}"
        text = f"{subject}: {cause}" if subject else str(cause)
        typer.echo(f"error: {' '.join(text.splitlines())}", err=True)
        self.failed = True

    @contextlib.contextmanager
    def going_on(self, subject: object = None) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            self.complain(error, subject)

    @contextlib.contextmanager
    def stopping(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            self.complain(error)
            raise typer.Exit(BAD_INPUT) from None


@app.command()
def fit(
    files: Annotated[list[Path], typer.Argument(help="CSV files, or RHESSI visibility FITS.")],
    shape: Annotated[
        str, _option("loop, arc, ellipse or circle; up to four, as in circle+circle; or auto.")
    ] = "loop",
    out: Out = _DEFAULT_OUT,
    fix: Annotated[
        list[str] | None, _option("Fix a parameter: fwhm=10, or 2.x=-5 for source 2.", "NAME=VALUE")
    ] = None,
    bound: Annotated[
        list[str] | None, _option("Bound one: fwhm=5:30, or 1.flux=2:.", "NAME=LOW:HIGH")
    ] = None,
    frame: Annotated[
        str | None,
        _option("That of a fixed or bounded x, y or angle.", "offset|stix|helioprojective"),
    ] = None,
    preset: Annotated[str, _option("stix for real data, or paper.")] = "stix",
    samples: Annotated[int, _option("Errors from this many posterior samples, such as 256.")] = 0,
    refits: Annotated[int, _option("Errors from this many perturbed refits. IDL uses 20.")] = 0,
    seed: Annotated[int, typer.Option(help="Seeds starts and errors.", min=0, max=2**31 - 1)] = 0,
    detectors: Annotated[str, _option("RHESSI detectors to use, such as 3-9 or 1,3,5-8.")] = "3-9",
    keep_zeros: Annotated[bool, _option("Keep RHESSI's visibilities of exactly 0.")] = False,
    systematic: Annotated[
        float | None, _option("Share of the amplitude added to sigma: 0.05 for RHESSI, 0 for CSV.")
    ] = None,
    centre: Annotated[Pair, _option("The helioprojective phase centre, in arcsec.", "X Y")] = None,
    stix_centre: Annotated[Pair, _option("The phase centre in STIX's frame.", "X Y")] = None,
    roll: Annotated[float | None, _option("Solar Orbiter's roll, in degrees.")] = None,
    observer: Annotated[
        tuple[float, float, float] | None, _option("Its Stonyhurst place.", "LON LAT AU")
    ] = None,
    time: Annotated[str | None, _option("An ISO time, or START/END, in UTC.")] = None,
    unit: Annotated[str | None, _option("The unit of the visibilities, such as 'ct / s'.")] = None,
    fits: Annotated[bool, _option("Write the table as FITS too.")] = False,
    write_maps: Annotated[
        bool, typer.Option("--maps", help="Write a FITS map of each fit.")
    ] = False,
    pixel: Annotated[float, _option("The side of a map's pixel, in arcsec.")] = 1.0,
    size: Annotated[int | None, _option("Pixels on a map's side. Default: enough.")] = None,
    pictures: Annotated[bool, _option("Draw a picture of each fit, and of a series.")] = True,
) -> None:
    """Fit sources to the visibilities in each file, slice by slice."""
    import jax

    run = _Run()
    with run.stopping():
        candidates = candidates_named(shape)
        options = {
            "fixed": _by_source("--fix", fix, candidates, float),
            "bounds": _by_source("--bound", bound, candidates, _ends),
            "frame": frame,
            "preset": preset,
            "samples": samples,
            "refits": refits,
            "key": jax.random.key(seed) if seed else None,
        }
        # With nothing to fit, this checks the options alone.
        xray.fit([], shape, **options)
        selection = {"detectors": _detectors(detectors), "systematic": systematic}
        require_selection(**selection)
        times = (
            time and (time.split("/") * 2)[:2] if time is None or time.count("/") < 2 else [time]
        )
        place = {"centre": centre, "stix_centre": stix_centre, "roll": roll, "observer": observer}
        place = {k: v for k, v in (place | {"time": times, "unit": unit}).items() if v is not None}
        xray.Metadata(**place)
        maps.require_grid(pixel, size)
        if fits or write_maps:
            require_extra(
                "solar", *(("--maps", "sunpy.map") if write_maps else ("--fits", "astropy"))
            )

    slices = []
    for path in files:
        with run.going_on():
            for observation in xray.read(path, keep_zeros=keep_zeros, **selection):
                item = _Slice(path, observation.with_meta(**place))
                with run.going_on(item):
                    frame_named(frame or "offset", item.observation.meta)
                    slices.append(item)

    results = xray.fit([item.observation for item in slices], shape, **options)
    fitted = []
    for item, result in zip(slices, results, strict=True):
        if cause := failure(result):
            run.complain(cause, item)
        else:
            fitted.append((item, result))

    if fitted:
        table = _show(slices, results)
        stem = _stem(results)
        with run.stopping():
            _write(out, stem, ".csv", csv_bytes(table))
            if results[0].candidates:
                _write(out, f"{stem}_ranking", ".csv", csv_bytes(tables.ranking(results)))
            if fits:
                _write(out, stem, ".fits", saving.table_bytes(table))
            for item, result in fitted if write_maps else ():
                with run.going_on(item):
                    content = saving.map_bytes(result, pixel=pixel, size=size)
                    _write(out, f"{_stem([result])}_map", ".fits", content)
            if pictures:
                _draw(out, [(item.observation, result) for item, result in fitted])
    if run.failed:
        raise typer.Exit(BAD_INPUT)


@app.command()
def demo(
    out: Out = _DEFAULT_OUT,
    seed: Annotated[int, typer.Option(help="Seeds the noise.", min=0, max=2**31 - 1)] = 0,
) -> None:
    """Fit a simulated flare, and show the truth beside the fit."""
    observation, truth = xray.demo_flare(seed)
    result = xray.fit(observation, "loop")
    print(result.summary(truth))
    table = result.table().assign(**{f"{k}_truth": v for k, v in truth._asdict().items()})
    with _Run().stopping():
        _write(out, _stem([result]), ".csv", csv_bytes(table))
        _draw(out, [(observation, result)], truth)


def _by_source(
    option: str, given: list[str] | None, candidates: tuple, parse: Callable[[str], Any]
) -> Any:
    """Turn texts like "fwhm=10" and "2.x=5" into one dict, or into one for each source."""
    entries = {}
    for text in given or ():
        try:
            source, name, value = re.fullmatch(r"(?:(\d+)\.)?(\w+)=(.+)", text).groups()  # pyright: ignore[reportOptionalMemberAccess]
            entry = {(source and int(source), name): parse(value)}
        except (AttributeError, ValueError):
            example = "fwhm=10" if parse is float else "fwhm=5:30"
            raise ValueError(
                f"{option} takes the form {example} or 2.{example}, not {text!r}"
            ) from None
        if entry.keys() & entries.keys():
            raise ValueError(f"{option} gives {text.partition('=')[0]} twice: drop one")
        entries |= entry

    shared = {name: value for (source, name), value in entries.items() if source is None}
    if len(shared) == len(entries):
        return shared
    if len(candidates) > 1:
        raise ValueError(f"auto tries one source and two, so {option} cannot number them")
    (kinds,) = candidates
    stray = {name for name in shared if not any(name in kind._fields for kind in kinds)}
    each = [{k: v for k, v in shared.items() if k in {*kind._fields, *stray}} for kind in kinds]
    for (source, name), value in entries.items():
        if source not in (None, *range(1, len(kinds) + 1)):
            raise ValueError(f"{option} names source {source}, but they are 1 to {len(kinds)}")
        if source:
            each[source - 1][name] = value
    return each


def _ends(text: str) -> tuple[float | None, float | None]:
    low, high = (float(end) if end else None for end in text.split(":"))
    return low, high


def _detectors(text: str) -> list[int]:
    if not re.fullmatch(r"\d(-\d)?(,\d(-\d)?)*", text):
        raise ValueError(f"--detectors takes the form 3-9 or 1,3,5-8, not {text!r}")
    return [n for part in text.split(",") for n in range(int(part[0]), int(part[-1]) + 1)]


def _stem(results: list[xray.Fit]) -> str:
    first = results[0]
    shape = "auto" if first.candidates else first.shape
    return f"{first.name}_{shape}" if len(results) == 1 else f"{shape}_fits"


def _show(slices: list[_Slice], results: list[xray.Fit]) -> Any:
    """Print the fits, and return their table."""
    table = xray.table(results)
    if len(results) == 1:
        print(results[0].summary())
    else:
        if results[0].candidates:
            print(report.as_text(report.side_by_side(results)), end="\n\n")
        print(report.overview(table))
    pairs = zip(slices, results, strict=True)
    table.insert(0, "file", [str(item.path) for item, result in pairs for _ in result.sources])
    return table


def _draw(
    out: Path, results: list[tuple[xray.Observation, xray.Fit]], truth: Source | None = None
) -> None:
    from jaxtopo import plot

    fits = [result for _, result in results]
    timed = [result for result in fits if result.meta.time is not None]
    if len({result.meta.time for result in timed}) > 1:
        _write(out, f"{_stem(fits)}_series", ".png", plot.series_png(timed))
    with progress_bar(len(results), "drawing", "picture") as bar:
        for result, picture in zip(fits, plot.flare_pngs(results, truth), strict=True):
            _write(out, _stem([result]), ".png", picture, bar.write)
            bar.update()


def _write(out: Path, stem: str, suffix: str, content: bytes, say: Callable = print) -> None:
    out.mkdir(parents=True, exist_ok=True)
    say(f"wrote {write_new(out, stem, suffix, content)}")
