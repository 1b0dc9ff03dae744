"""Pictures of a run and of a sweep."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orfkit.cache.records import Floats

if TYPE_CHECKING:
    from orfkit.heads.evaluation import Evaluation

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"  # apart under colour blindness


def literal(text: str) -> str:
    """Matplotlib would read a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def new_figure(width: float, height: float, title: str, caption: Sequence[str]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    figure.suptitle(literal(title), fontweight="bold")
    lines = [part for line in caption for part in textwrap.wrap(line, int(width * 15))]
    figure.supxlabel(literal("\n".join(lines)), fontsize=8, color=GREY)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def scatter_plot(evaluation: "Evaluation", caption: Sequence[str]) -> Figure:
    target, rows, test = evaluation.study.ratings.target, evaluation.predictions, evaluation.test
    title = f"{target}, unseen speakers: CCC {test['ccc']:.3f}, Pearson {test['pearson']:.3f}"
    figure, axes = new_figure(6.4, 6.8, title, caption)
    values = rows[["target", "prediction"]].to_numpy()
    margin = 0.04 * np.ptp(values)
    limits = (values.min() - margin, values.max() + margin)
    axes.plot(limits, limits, color=GREY, linewidth=1, label="perfect agreement")
    axes.scatter(
        values[:, 0],
        values[:, 1],
        s=16,
        color=BLUE,
        linewidths=0,
        alpha=float(np.clip(300 / len(rows), 0.25, 0.9)),
    )
    axes.set(xlim=limits, ylim=limits, xlabel="mean rating", ylabel="prediction")
    axes.legend(frameon=False, loc="upper left")
    return figure


def layer_weights_plot(weights: Floats, caption: Sequence[str]) -> Figure:
    """`weights` is (models, layers + 1)."""
    figure, axes = new_figure(7, 4, "Layer weights", caption)
    layers, mean = np.arange(weights.shape[1]), weights.mean(axis=0)
    axes.bar(layers, mean, color=BLUE)
    if np.ptp(weights, axis=0).any():
        axes.vlines(
            layers, weights.min(axis=0), weights.max(axis=0), color="black", label="range over models"
        )
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1))
    axes.set(xticks=layers, xlabel="layer", ylabel="weight")
    return figure


def features_plot(table: pd.DataFrame, folds: int, caption: Sequence[str]) -> Figure:
    """`table` is features.csv."""
    shown = table.head(30)
    title = f"What the forest kept: the top {len(shown)} of {len(table)} features"
    figure, axes = new_figure(8.5, 2 + 0.22 * len(shown), title, caption)
    for kind, colour in (("reading measure", BLUE), ("eGeMAPS", ORANGE)):
        if len(own := shown[shown["kind"] == kind]):
            bars = axes.barh(own.index, own["importance"], color=colour, label=kind)
            axes.bar_label(
                bars, [f"{count}/{folds}" for count in own["kept_in_folds"]], padding=3, fontsize=8
            )
    axes.set_yticks(shown.index, shown["feature"], fontsize=8)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel="importance, and the test folds that kept it")
    axes.legend(frameon=False, loc="lower right")
    return figure


def sweep_plot(rows: pd.DataFrame, labels: Sequence[str], title: str, caption: Sequence[str]) -> Figure:
    """A line of the plot for each row of sweep.csv."""
    longest = max(map(len, labels))
    figure, axes = new_figure(6.5 + 0.07 * longest, 2.4 + 0.28 * len(rows), title, caption)
    y = np.arange(len(rows))
    axes.hlines(y, rows["test_ccc_low"], rows["test_ccc_high"], color=BLUE, alpha=0.35, linewidth=3)
    axes.plot(rows["test_ccc"], y, "o", color=BLUE, label="test CCC, with its 95% interval")
    axes.plot(
        rows["test_pearson"], y, "|", color=GREEN, markersize=11, markeredgewidth=2, label="test Pearson"
    )
    axes.plot(rows["val_ccc"], y, "D", color=ORANGE, markersize=4, label="validation CCC")
    for best in y[rows["recommended"]]:
        axes.axhspan(best - 0.5, best + 0.5, color="#f0e442", alpha=0.35, linewidth=0, label="recommended")
    axes.set_yticks(y, [literal(label) for label in labels])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="agreement with the ratings")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=9)
    return figure
