"""`orfkit probe`: measure which hand-crafted features the wav2vec2 representations encode."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from orfkit.heads.data.table_files import write_csv
from orfkit.heads.head import Options
from orfkit.heads.training.layer_weights import parse_layer
from orfkit.pipeline.experiments.experiment import Experiment
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import DEFAULT_CACHE, PathLike
from orfkit.probes.correlation import Probing, run_probe
from orfkit.probes.features import choose_features
from orfkit.probes.plots import layers_plot, probe_plot


@dataclass(frozen=True)
class Probe:
    """The result of `probe`: its folder and the correlations that were found."""

    path: Path
    probing: Probing
    caption: list[str]

    def __str__(self) -> str:
        rows = self.probing.table.merge(self.probing.chance).assign(ratio=self.probing.meaningful_ratio)
        rows = rows.sort_values("ratio", ascending=False, kind="stable")
        table = aligned(
            [("feature", "P_c", "P_b", "ratio", "chance C", "chance B"), *rows.itertuples(index=False)]
        )
        table += "\nA ratio is shown only where P_c is above chance."
        if rows["p_c"].isna().any():
            table += (
                "\nA row of dashes: the feature is missing or constant, as when texts or punctuation are."
            )
        return "\n".join([*self.caption, "", table, "", f"Wrote {self.path}"])


def probe(
    *,
    cache: PathLike = DEFAULT_CACHE,
    layer: int | str = "gaussian",
    features: str | Sequence[str] | None = None,
    target: str | None = None,
    ratings: PathLike | None = None,
    seed: int = 0,
    out: PathLike | None = None,
) -> Probe:
    """Probe the pooled embedding C, and the bottleneck B of a head trained on `target`, for hand-crafted features.

    Args:
        cache: The folder of the feature cache.
        layer: A layer number, or the layer weighting "mean", "gaussian" or "learned".
        features: Names of reading measures or eGeMAPS functionals, or "all" for every reading measure. The default
            is the 19 features of Vaidya, Sahoo and Rao.
        target: The rating that the head learns to predict. It may be left out if there is only one.
        ratings: A table whose columns replace the manifest's.
        seed: The random seed.
        out: The folder to write. By default it is under `work/probe`.

    Returns:
        The folder that was written, with each feature's correlation with C and with B.
    """
    experiment = Experiment.open(cache, target, ratings)
    options = Options(layer=parse_layer(layer, experiment.cache), seed=seed)
    values = choose_features(experiment.cache, features)
    settings = experiment.settings() | {"options": asdict(options), "features": list(values.columns)}
    results = Results("probe", out, f"{experiment.target}-{options.layer}", settings)
    probing = run_probe(experiment.cache, experiment.dataset, values, options)
    caption = experiment.caption(
        probing.architecture,
        f"{len(probing.train):,} to choose a dimension and {len(probing.test):,} to test it",
    )
    with results.writing() as folder:
        write_csv(folder / "probe.csv", probing.table)
        write_csv(folder / "control.csv", probing.chance)
        write_csv(folder / "layers.csv", probing.layers)
        probe_plot(probing, caption).savefig(folder / "probe.png")
        layers_plot(probing, [caption[0], *caption[2:]]).savefig(folder / "layers.png")
    return Probe(results.path, probing, caption)
