"""chart.py PEERS.json CHART.svg: draws what `scripts/bench --peers` has measured."""

import json
import sys
from typing import Any

from matplotlib import pyplot, ticker  # type: ignore[import]

NAMES = {
    "floor": "floor",
    "hwtap": "hwtap",
    "perf_event": "read(2) of a perf event",
    "papi": "PAPI_read",
    "pcp_in_process": "PCP, in process",
    "pcp_pmcd": "PCP, through pmcd",
    "collectd": "collectd",
    "node_exporter": "node_exporter",
}
COLOURS = {"floor": "#b8b8b8", "hwtap": "#1f6fd0"}

# The benchmark, its counters' unit, that in seconds, and a title.
PANELS = [
    ("peers_one_read", "ns", 1e-9, "One read"),
    ("peers_cpu_per_tick/100ms", "us", 1e-6, "CPU for one tick of five host sources, at 100 ms"),
]


def draw(axes: Any, figures: dict[str, float], title: str) -> None:
    names = sorted(figures, key=figures.__getitem__, reverse=True)
    seconds = ticker.EngFormatter("s")
    bars = axes.barh([NAMES[name] for name in names], [figures[name] for name in names],
                     color=[COLOURS.get(name, "#666666") for name in names])
    axes.bar_label(bars, [seconds(float(f"{figures[name]:.2g}")) for name in names], padding=4)
    axes.set_xscale("log")
    axes.set_xlim(1e-9, 3e-2)
    axes.xaxis.set_major_formatter(seconds)
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)


def main(source: str, chart: str) -> None:
    with open(source, encoding="utf-8") as file:
        runs = {run["name"].partition("/iterations")[0]: run for run in json.load(file)["benchmarks"]}
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hwtap"})
    figure, panels = pyplot.subplots(len(PANELS), figsize=(8, 4.8), layout="constrained", height_ratios=[8, 5])
    for axes, (benchmark, unit, scale, title) in zip(panels, PANELS):
        run = runs.get(benchmark, {})
        draw(axes, {name: run[f"{name}_{unit}"] * scale for name in NAMES if f"{name}_{unit}" in run}, title)
    figure.savefig(chart, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
