"""`orfkit sweep --head xvector`: compare poolings and losses, as in Table 2 of Sammit et al."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from orfkit.cache import OrfkitError
from orfkit.cache.files import publish, temporary_file
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.data.table_files import write_csv, write_json
from orfkit.heads.evaluation.comparison import tied_with_best
from orfkit.heads.evaluation.cross_validation import DOMAIN_SHARE, cross_validate
from orfkit.heads.evaluation.plots import TIED, xvector_sweep_plot
from orfkit.heads.evaluation.rater_agreement import agreement
from orfkit.heads.head import Options
from orfkit.heads.models.xvector_pooling import POOLINGS
from orfkit.pipeline.experiments.experiment import (
    LEVEL_METRICS,
    Experiment,
    augmentation,
    head_on_device,
    sweep_columns,
)
from orfkit.pipeline.experiments.run_results import DOMAINS, NO_DOMAIN
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.progress import progress
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import PathLike

AT_CHANCE = (
    "Nothing is recommended: the best row cannot be told from chance. Check the ratings, or add speakers."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class XVectorSweep:
    """The result of an x-vector sweep: its folder, its table and the agreement between the raters."""

    path: Path
    table: pd.DataFrame  # The table of sweep.csv, with a row for each pooling, loss and domain.
    raters: dict[str, float]
    caption: list[str]

    def __str__(self) -> str:
        domains = self.table.groupby("domain", sort=False)
        header = ["pooling", "loss"]
        majority: list[object] = ["majority level", ""]
        for domain, group in domains:
            header += [f"{domain} accuracy", "linear κ [95%]"]
            majority += [group["majority_accuracy"].iloc[0], None]
        rows: list[Sequence[object]] = [header]
        for (pooling, loss), group in self.table.groupby(["pooling", "loss"], sort=False):
            rows.append([pooling, loss, *(cell for row in group.to_dict("records") for cell in _cells(row))])
        rows.append(majority)
        if self.raters:
            rows.append(["rater against rater", "", self.raters["accuracy"], self.raters["linear_kappa"]])
        advice = AT_CHANCE
        if self.table["recommended"].any():
            best = self.table[self.table["recommended"]].iloc[0]
            advice = f"Recommended, by validation linear κ: {best['pooling']} with {best['loss']}."
        return "\n".join([*self.caption, "", aligned(rows), "", TIED, advice, f"Wrote {self.path}"])


def _cells(row: dict[Any, Any]) -> tuple[float, str]:
    kappa, low, high = (row[f"test_linear_kappa{end}"] for end in ("", "_low", "_high"))
    return row["test_accuracy"], f"{kappa:.3f} [{low:.3f}, {high:.3f}]{' *' if row['tied_with_best'] else ''}"


def sweep_xvectors(
    experiment: Experiment,
    common: Options,
    pooling: str | None,
    loss: str | None,
    device: str,
    jobs: int | None,
    out: PathLike | None,
) -> XVectorSweep:
    """Cross-validate an x-vector head with every pooling and both losses, then write and return the comparison.

    `common` holds the options that all rows share. Giving `pooling` or `loss` restricts the sweep to that value.
    Each row is saved when it finishes, so an interrupted sweep resumes where it stopped.
    """
    datasets, notes = _domain_datasets(experiment.dataset)
    designs = [
        replace(common, pooling=p, loss=name)
        for p in ([pooling] if pooling else POOLINGS)
        for name in ([loss] if loss else ("cce", "qwk"))
    ]
    results = Results(
        "sweep",
        out,
        f"{experiment.target}-xvector",
        experiment.settings() | {"rows": [asdict(o) for o in designs]},
    )
    work = [(options, domain) for options in designs for domain in datasets]
    rows: list[dict[str, Any]] = []
    if results.unfinished.exists():
        rows = json.loads(results.unfinished.read_bytes())
    if rows:
        log.info("Keeping %s from an interrupted sweep.", counted(len(rows), "row"))
    first = head_on_device(device, designs[0])
    x = first.inputs(experiment.cache)
    remaining = work[len(rows) :]
    with progress(f"Training {counted(len(remaining), 'row')}", len(remaining)) as bar:
        for options, domain in remaining:
            whole = cross_validate(head_on_device(device, options), x, datasets[domain], jobs).evaluation
            result = whole
            if domain in DOMAINS:
                result = whole.domain(DOMAINS[domain]) or whole
            row: dict[str, Any] = {
                "pooling": options.pooling,
                "loss": options.loss,
                "domain": domain,
                "input": options.input,
            }
            row |= {"augmented_copies": x.versions - 1, "recordings": len(result.predictions)}
            row |= sweep_columns(result, LEVEL_METRICS)
            row["majority_accuracy"] = result.majority().test["accuracy"]
            held_out = result.predictions.assign(speaker=pd.factorize(result.predictions["speaker"])[0])
            rows.append(row | {"held_out": held_out[["speaker", "target", "prediction"]].to_dict("list")})
            _save_finished_rows(rows, results.unfinished)
            bar.update()

    table = pd.DataFrame(rows)
    predictions = table.pop("held_out")
    table["tied_with_best"] = False
    for _, own in table.groupby("domain"):
        each = list(map(pd.DataFrame, predictions[own.index]))
        table.loc[own.index, "tied_with_best"] = tied_with_best(
            each, own["val_linear_kappa"].tolist(), ordinal=True
        )
    validation = table.groupby(["pooling", "loss"])["val_linear_kappa"].transform("mean")
    best = validation == validation.max()
    table["recommended"] = best & (table["test_linear_kappa_low"][best] > 0).any()
    source = first.describe().partition(" on ")[2]
    augmented = "not augmented" if first.reads_layers else augmentation(experiment.cache)
    caption = [*experiment.caption(f"X-vector variants on {source}; {augmented}"), *notes]
    raters = agreement(experiment.dataset.ratings.values, experiment.dataset.levels)
    with results.writing() as folder:
        write_csv(folder / "sweep.csv", table)
        write_json(folder / "raters.json", raters)
        xvector_sweep_plot(table, f"{experiment.target} by pooling and loss", caption).savefig(
            folder / "sweep.png"
        )
    results.unfinished.unlink()
    return XVectorSweep(results.path, table, raters, caption)


def _save_finished_rows(rows: list[dict[str, Any]], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with temporary_file(target.parent) as path:
        path.write_text(json.dumps(rows), encoding="utf-8")
        publish(path, target)


def _domain_datasets(dataset: RatedDataset) -> tuple[dict[str, RatedDataset], list[str]]:
    """Return a dataset for each domain that the corpus supports, and notes that say why any other is missing."""
    if dataset.hold_out == "passage":
        return {"cross-domain": dataset}, []
    if dataset.hold_out:
        return {f"unseen {dataset.hold_out}": dataset}, []
    if "" in dataset.passages:
        return {"unseen speakers": dataset}, [
            "No in-domain or cross-domain result: some rows have neither `passage` nor `text`."
        ]
    known = [each for split in dataset.splits() for each in dataset.known_passage(split)]
    datasets = {"in-domain": dataset} if sum(known) >= DOMAIN_SHARE * len(known) else {}
    notes = [] if datasets else [NO_DOMAIN["in-domain"]]
    try:
        unseen = replace(dataset, hold_out="passage", groups=dataset.passages)
        unseen.splits()
    except OrfkitError:
        return datasets, [*notes, "No cross-domain result: there are too few passages to hold some out."]
    return datasets | {"cross-domain": unseen}, notes
