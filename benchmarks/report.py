"""Runs of the benchmarks as a table, as a plot of their scaling, and one against another."""

import itertools

from matplotlib.figure import Figure

from jaxtopo.plot.colours import BLUE, ORANGE

HEADER = (
    "| Task | Contender or size | Compile (s) | First call (s) | Wall per item | CPU per item | "
    "CPU ratio | Over floor | Peak (MB) | Accuracy | Peer's time over ours |\n" + "|---" * 11 + "|"
)
# Times move by about this factor between runs.
_NOISE = 1.3


def tasks(results):
    """Return the results of each task."""
    return [list(rows) for _, rows in itertools.groupby(results, lambda result: result["task"])]


def table_row(result, first):
    """Return one line. The ratio is of CPU time per item, against the task's `first`."""
    wall, cpu = (result[name] / result["items"] for name in ("wall_s", "cpu_s"))
    cells = [
        result["task"] if result is first else "",
        result["contender"],
        f"{result['compile_s']:.2f}" if result["compile_s"] else "",
        f"{result['first_call_s']:.2f}",
        _duration(wall),
        _duration(cpu),
        "" if result is first else f"{cpu * first['items'] / first['cpu_s']:,.1f}",
        f"{result['wall_s'] / result['floor_s']:,.1f}" if result["floor_s"] else "",
        f"{result['peak_mb']:.0f}" if result["peak_mb"] else "",
        _accuracy(result),
        _beside(result["peer"], wall) if result["peer"] else "",
    ]
    return f"| {' | '.join(cells)} |"


def table(results):
    """Return the whole table."""
    return "\n".join(
        [HEADER, *(table_row(row, rows[0]) for rows in tasks(results) for row in rows)]
    )


def scaling_plot(results, path):
    """Draw by how much each task slows for ten times its input."""
    sized = [rows for rows in tasks(results) if rows[0]["size"]]
    figure = Figure((9, 1.2 + 0.2 * len(sized)), layout="constrained")
    ax = figure.add_subplot(xlabel="times as long, for ten times the input", xscale="log")
    for step, (colour, label) in enumerate(
        ((BLUE, "small to middle"), (ORANGE, "middle to large"))
    ):
        growth = [rows[step + 1]["wall_s"] / rows[step]["wall_s"] for rows in sized]
        ax.plot(growth, range(len(sized)), "os"[step], color=colour, label=label)
    ax.axvline(10, color="0.5", linewidth=1, label="in proportion")
    ax.set_yticks(range(len(sized)), [rows[0]["task"].replace("`", "") for rows in sized], size=8)
    ax.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    ax.set_ylim(len(sized), -1)
    ax.grid(axis="y", color="0.92")
    figure.legend(loc="outside upper right", ncols=3, fontsize="small")
    figure.savefig(path, dpi=90)


def comparison(before, after):
    """Return how the cases that two runs share have changed, as later over earlier."""
    earlier = {(result["task"], result["contender"]): result for result in before}
    lines = ["| Task | Contender or size | First call | Warm | Peak | |", "|---" * 6 + "|"]
    for result in after:
        if old := earlier.get(name := (result["task"], result["contender"])):
            keys = "first_call_s", "wall_s", "peak_mb"
            ratios = [result[key] / old[key] if result[key] and old[key] else 1 for key in keys]
            verdict = "worse" if max(ratios) > _NOISE else "better" * (min(ratios) < 1 / _NOISE)
            lines.append(f"| {' | '.join([*name, *(f'{r:.2f}' for r in ratios), verdict])} |")
    return "\n".join(lines)


def _accuracy(result):
    return "; ".join(f"{name} {_figures(value)}" for name, value in result["accuracy"].items())


def _beside(peer, wall):
    times = peer["item_s"] / wall
    ratio = peer["name"] + (f": {times:,.0f}" if times >= 10 else f": {times:.2g}")
    return f"{ratio} ({_accuracy(peer)})" if peer["accuracy"] else ratio


def _figures(value):
    """Return a number, or several that belong together, such as the coverage at two levels."""
    return "/".join(f"{part:.3g}" for part in value) if isinstance(value, list) else f"{value:.4g}"


def _duration(seconds):
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    size, unit = next(((size, unit) for size, unit in units if seconds >= size), (1e-9, "ns"))
    return f"{seconds / size:.3g} {unit}"
