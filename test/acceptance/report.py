"""Turns the JSON of `suite.py time` into the tables and the chart of docs/performance.md."""

import argparse
import json
import re
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

SUITE = ("gemm", "ragged", "fused", "quantized", "memory", "attention", "conv")


def table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def summary(rows):
    groups = {row["group"]: [r for r in rows if r["group"] == row["group"]] for row in rows}
    groups["the suite"] = [row for row in rows if row["group"] in SUITE]
    lines = []
    for group, members in groups.items():
        worst = min(members, key=lambda row: row["speedup"])
        mean = statistics.geometric_mean(row["speedup"] for row in members)
        lines.append([group, str(len(members)), f"{mean:.2f}×", f"{worst['speedup']:.2f}×, `{worst['name']}`"])
    return table(["Group", "Workloads", "Geometric mean", "Worst"], lines)


def details(rows):
    def cells(row):
        peers = {name: us for name, us in row["us"].items() if name != "kgen"}
        peer = min(peers, key=peers.get)
        times = [f"{row['us']['kgen']:.1f}", peer, f"{peers[peer]:.1f}"]
        return [row["group"], f"`{row['name']}`", *times, f"{row['speedup']:.2f}×", f"{row['of_limit']:.0%}"]

    header = ["Group", "Workload", "KGen, µs", "Fastest peer", "µs", "Speedup", "Share of the limit"]
    return table(header, map(cells, rows))


def draw(rows, path):
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "kgen", "font.size": 9}
    figure, axes = plt.subplots(figsize=(7, 0.2 * len(rows) + 0.8), layout="constrained")
    for group in SUITE:
        members = [row for row in rows if row["group"] == group]
        bars = axes.barh([r["name"] for r in members], [r["speedup"] - 1 for r in members], left=1, label=group)
        axes.bar_label(bars, [f"{row['speedup']:.2f}×" for row in members], padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Speedup over the fastest peer", xlim=(0.6, 0.4 + max(row["speedup"] for row in rows)))
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("page", type=Path)
    args = parser.parse_args()
    rows = json.loads(args.times.read_text())
    text = args.page.read_text()
    for name, made in {"summary": summary(rows), "details": details(rows)}.items():
        text = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", lambda found, made=made: found[1] + made, text)
    draw([row for row in rows if row["group"] in SUITE], args.page.with_name("speedups.svg"))
    args.page.write_text(text)


if __name__ == "__main__":
    main()
