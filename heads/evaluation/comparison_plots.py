"""Plots of a comparison between runs, of learning curves, and of a scorer on another corpus."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from orfkit.heads.evaluation.plots import BLUE, GREEN, GREY, METRICS, ORANGE, escape_dollars, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00")


def differences_plot(rows: pd.DataFrame, caption: Sequence[str]) -> Figure:
    """Return a plot of each run's difference from the baseline. `rows` is one metric's part of comparison.csv."""
    metric = METRICS[rows["metric"].iloc[0]]
    width = 6.5 + 0.07 * rows["run"].str.len().max()
    figure, axes = new_figure(
        width, 2.2 + 0.35 * len(rows), f"{metric} less that of {rows['baseline'].iloc[0]}", caption
    )
    y = np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(y, rows["low"], rows["high"], color=BLUE, alpha=0.35, linewidth=4)
    axes.plot(rows["difference"], y, "o", color=BLUE)
    axes.set_yticks(y, list(map(escape_dollars, rows["run"])))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="paired difference, with its 95% interval; right is better")
    axes.grid(axis="x", alpha=0.3)
    return figure


def learning_curve_plot(
    table: pd.DataFrame, metric: str, ceiling: float | None, title: str, caption: Sequence[str]
) -> Figure:
    """Return a panel for each thing that was varied, with a curve for each head. `table` is the curve's sweep.csv."""
    curves = list(dict.fromkeys(table["curve"]))
    figure, unused = new_figure(3 + 3.5 * len(curves), 4.8, title, caption)
    unused.remove()
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for curve, axes in zip(curves, panels, strict=True):
        own = table[table["curve"] == curve]
        for colour, (head, rows) in zip(COLOURS, own.groupby("head", sort=False), strict=False):
            axes.fill_between(
                rows[curve],
                rows[f"test_{metric}_low"],
                rows[f"test_{metric}_high"],
                color=colour,
                alpha=0.15,
                linewidth=0,
            )
            axes.plot(rows[curve], rows[f"test_{metric}"], "o-", color=colour, label=str(head))
        if ceiling is not None:
            axes.axhline(ceiling, color=GREY, linestyle="--", label="the raters' ceiling")
        axes.set(xticks=sorted(set(own[curve])), xlabel=f"{curve} in training")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    panels[0].set(ylabel=f"test {METRICS[metric]}, with its 95% interval")
    panels[0].legend(frameon=False, loc="lower right")
    return figure


def transfer_plot(
    rows: pd.DataFrame, line: tuple[float, float], title: str, caption: Sequence[str]
) -> Figure:
    """Return the ratings against the scorer's predictions, with the line (gain, shift) that recalibrates them."""
    figure, axes = new_figure(6.4, 6.6, title, caption)
    ends = np.array([rows["prediction"].min(), rows["prediction"].max()])
    axes.scatter(
        rows["prediction"],
        rows["target"],
        s=16,
        color=BLUE,
        linewidths=0,
        alpha=float(np.clip(300 / len(rows), 0.25, 0.9)),
    )
    axes.plot(ends, ends, color=GREY, linewidth=1, label="as it is")
    axes.plot(ends, line[0] * ends + line[1], color=ORANGE, label="recalibrated")
    axes.set(xlabel="the scorer's prediction", ylabel="mean rating")
    axes.legend(frameon=False, loc="upper left")
    return figure
