"""The paper's Fig. 4, and the layer-by-feature heat map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from orfkit.heads.evaluation.plots import BLUE, GREEN, GREY, ORANGE, new_figure
from orfkit.probes.correlation import Probing


def probe_plot(probing: Probing, caption: Sequence[str]) -> Figure:
    """Return a bar chart of each feature's P_c and P_b, with their chance levels and their ratio."""
    table, chance = probing.table, probing.chance
    title = "What the pooled embedding (C) and the bottleneck (B) encode"
    note = "Sorted by ratio. A ratio is drawn only where P_c is above chance."
    figure, axes = new_figure(max(8.0, 2 + 0.45 * len(table)), 6.5, title, [note, *caption])
    x = np.arange(len(table))
    axes.bar(x - 0.2, table["p_c"], 0.4, color=BLUE, label="$P_c$")
    axes.bar(x + 0.2, table["p_b"], 0.4, color=ORANGE, label="$P_b$")
    levels = np.concatenate([chance["chance_c"], chance["chance_b"]])
    left = np.concatenate([x - 0.4, x])
    axes.hlines(levels, left, left + 0.4, color="black", linewidth=1.2, label="chance (feature shuffled)")
    ratio = probing.meaningful_ratio
    axes.plot(x, ratio, "o-", color=GREEN, linewidth=1, markersize=4, label="ratio $P_b / P_c$")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xticks(x, table["feature"], rotation=45, ha="right", rotation_mode="anchor")
    axes.set(ylabel="Pearson correlation on unseen speakers, or ratio")
    axes.legend(frameon=False, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def layers_plot(probing: Probing, caption: Sequence[str]) -> Figure:
    """Return a heat map of each feature's P_c in each layer."""
    values = probing.layers.set_index("feature")
    width, height = max(7.0, 4 + 0.3 * values.shape[1]), 2 + 0.26 * len(values)
    figure, axes = new_figure(width, height, "What each layer encodes", caption)
    image = axes.imshow(values.clip(lower=0), vmin=0, vmax=1, cmap="viridis", aspect="auto")
    axes.set_xticks(range(values.shape[1]), values.columns)
    axes.set_yticks(range(len(values)), values.index)
    axes.set(xlabel="layer")
    figure.colorbar(image, label="$P_c$ on unseen speakers")
    return figure
