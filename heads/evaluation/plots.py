"""Plots of a training run and of a sweep."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from orfkit.cache.records import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from orfkit.heads.evaluation.cross_validation import Evaluation

# These colours stay distinct under colour blindness.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"
TIED = "* cannot be told from the best, by resampling speakers in pairs."
METRICS = {
    "ccc": "CCC",
    "pearson": "Pearson",
    "mae": "mean error",
    "accuracy": "accuracy",
    "adjacent": "adjacent",
    "linear_kappa": "linear κ",
    "quadratic_kappa": "quadratic κ",
}


def escape_dollars(text: str) -> str:
    """Return `text` with its dollar signs escaped, since Matplotlib would read them as mathematics."""
    return text.replace("$", r"\$")


def new_figure(width: float, height: float, title: str, caption: Sequence[str]) -> tuple[Figure, Axes]:
    """Return a figure of this size in inches, with a title and a wrapped caption, and its axes."""
    from matplotlib.figure import Figure  # Importing it takes half a second, which scoring need not spend.

    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    figure.suptitle(escape_dollars(title), fontweight="bold")
    characters_per_line = int(width * 15)
    lines = [part for line in caption for part in textwrap.wrap(line, characters_per_line)]
    figure.supxlabel(escape_dollars("\n".join(lines)), fontsize=8, color=GREY)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def scatter_plot(evaluation: Evaluation, caption: Sequence[str]) -> Figure:
    """Return a scatter plot of the held-out predictions against the mean ratings."""
    target = evaluation.dataset.ratings.target
    rows, test = evaluation.predictions, evaluation.test
    title = f"{target}, unseen speakers: CCC {test['ccc']:.3f}, Pearson {test['pearson']:.3f}"
    figure, axes = new_figure(6.4, 6.8, title, caption)
    values = rows[["target", "prediction"]].to_numpy()
    margin = 0.04 * np.ptp(values)
    limits = (values.min() - margin, values.max() + margin)
    axes.plot(limits, limits, color=GREY, linewidth=1, label="perfect agreement")
    alpha = float(np.clip(300 / len(rows), 0.25, 0.9))
    axes.scatter(values[:, 0], values[:, 1], s=16, color=BLUE, linewidths=0, alpha=alpha)
    axes.set(xlim=limits, ylim=limits, xlabel="mean rating", ylabel="prediction")
    axes.legend(frameon=False, loc="upper left")
    return figure


def confusion_plot(evaluation: Evaluation, names: Sequence[str], caption: Sequence[str]) -> Figure:
    """Return a heat map of the held-out confusion matrix. `names` are the names of the levels."""
    counts, test = evaluation.confusion(), evaluation.test
    target = evaluation.dataset.ratings.target
    title = f"{target}, unseen speakers: linear κ {test['linear_kappa']:.3f}, accuracy {test['accuracy']:.1%}"
    figure, axes = new_figure(7.5, 6.8, title, ["Colour is the share of each row.", *caption])
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    labels = [name.replace(" (", "\n(") for name in names]
    axes.set_xticks(range(len(names)), labels)
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="predicted level", ylabel="raters' level")
    return figure


def xvector_sweep_plot(rows: pd.DataFrame, title: str, caption: Sequence[str]) -> Figure:
    """Return a plot of linear kappa for each pooling and loss. `rows` is the x-vector sweep's sweep.csv."""
    labels = list(dict.fromkeys(rows["pooling"] + ", " + rows["loss"]))
    figure, axes = new_figure(8, 2.8 + 0.32 * len(labels), title, [TIED, *caption])
    domains = rows.groupby("domain", sort=False)
    shifts = (-0.12, 0.12) if len(domains) > 1 else (0,)
    for (domain, subset), colour, shift in zip(domains, (BLUE, ORANGE), shifts, strict=False):
        y = np.arange(len(subset)) + shift
        low, high = subset["test_linear_kappa_low"], subset["test_linear_kappa_high"]
        axes.hlines(y, low, high, color=colour, alpha=0.35, linewidth=3)
        axes.plot(subset["test_linear_kappa"], y, "o", color=colour, label=str(domain))
        for tied in np.flatnonzero(subset["tied_with_best"]):
            axes.annotate(" *", (high.iloc[tied], y[tied]), color=colour, va="center")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel="linear κ on unseen speakers, with its 95% interval")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def layer_weights_plot(weights: Floats, caption: Sequence[str]) -> Figure:
    """Return a bar chart of the mean layer weights, and their range. `weights` is (models, layers + 1)."""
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
    """Return a bar chart of the forest's 30 most important features. `table` is features.csv."""
    shown = table.head(30)
    title = f"What the forest kept: the top {len(shown)} of {len(table)} features"
    figure, axes = new_figure(8.5, 2 + 0.22 * len(shown), title, caption)
    for kind, colour in (("reading measure", BLUE), ("eGeMAPS", ORANGE)):
        subset = shown[shown["kind"] == kind]
        if len(subset):
            bars = axes.barh(subset.index, subset["importance"], color=colour, label=kind)
            axes.bar_label(
                bars, [f"{count}/{folds}" for count in subset["kept_in_folds"]], padding=3, fontsize=8
            )
    axes.set_yticks(shown.index, shown["feature"], fontsize=8)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel="importance, and the test folds that kept it")
    axes.legend(frameon=False, loc="lower right")
    return figure


def sweep_plot(
    rows: pd.DataFrame, labels: Sequence[str], headline: tuple[str, str], title: str, caption: Sequence[str]
) -> Figure:
    """Return a plot of the two `headline` metrics for each design. `rows` is sweep.csv."""
    longest = max(map(len, labels))
    figure, axes = new_figure(6.5 + 0.07 * longest, 2.6 + 0.28 * len(rows), title, [TIED, *caption])
    y = np.arange(len(rows))
    main, second = headline
    axes.hlines(y, rows[f"test_{main}_low"], rows[f"test_{main}_high"], color=BLUE, alpha=0.35, linewidth=3)
    axes.plot(rows[f"test_{main}"], y, "o", color=BLUE, label=f"test {METRICS[main]}, with its 95% interval")
    axes.plot(
        rows[f"test_{second}"],
        y,
        "|",
        color=GREEN,
        markersize=11,
        markeredgewidth=2,
        label=f"test {METRICS[second]}",
    )
    axes.plot(rows[f"val_{main}"], y, "D", color=ORANGE, markersize=4, label=f"validation {METRICS[main]}")
    for best in y[rows["recommended"]]:
        axes.axhspan(best - 0.5, best + 0.5, color="#f0e442", alpha=0.35, linewidth=0, label="recommended")
    marked = zip(labels, rows["tied_with_best"], strict=True)
    axes.set_yticks(y, [escape_dollars(label) + (" *" if tied else "") for label, tied in marked])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="agreement with the ratings")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=9)
    return figure


def groups_plot(table: pd.DataFrame, title: str, caption: Sequence[str]) -> Figure:
    """Return a plot of each group's bias and mean error, with their intervals. `table` is groups.csv."""
    figure, axes = new_figure(8, 2.6 + 0.3 * len(table), title, caption)
    for metric, label, colour, shift in (
        ("bias", "bias: prediction less rating", BLUE, -0.12),
        ("mae", "mean error", ORANGE, 0.12),
    ):
        y = np.arange(len(table)) + shift
        axes.hlines(y, table[f"{metric}_low"], table[f"{metric}_high"], color=colour, alpha=0.35, linewidth=3)
        axes.plot(table[metric], y, "o" if metric == "bias" else "D", color=colour, markersize=5, label=label)
    axes.axvline(0, color=GREY, linewidth=1)
    labels = [
        escape_dollars(f"{name[:40]} ({n})")
        for name, n in zip(table["group"], table["speakers"], strict=True)
    ]
    axes.set_yticks(range(len(table)), labels)
    axes.set(ylim=(len(table) - 0.5, -0.5), xlabel="points, with a 95% interval", ylabel="group (speakers)")
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure
