"""Train the listener and its judge: `python -m orfkit.pipeline.rebuild.listener CORPUS`.

CORPUS holds ratings.csv and words.csv of speechocean762's training split. The word scores are the work of its
experts (Zhang et al., Interspeech 2021; CC BY 4.0). Rebuild the bundled scorer afterwards.
"""

import logging
import shutil
from pathlib import Path

import click

from orfkit.pipeline.encoders.families.listener import LISTENER_WEIGHTS
from orfkit.pipeline.reading.judge import PHONE_JUDGE
from orfkit.pipeline.rebuild.judge_training import save_judge
from orfkit.pipeline.rebuild.listener.cross_fitting import SHIPPED, heads_file, train_all_heads
from orfkit.pipeline.rebuild.listener.judge import fit_phone_judge, judge_examples
from orfkit.pipeline.rebuild.listener.material import Material


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--work", type=Path, default="work/listener", help="For the training speech, its cache and the heads."
)
def main(corpus: Path, work: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("orfkit").setLevel(logging.INFO)
    material = Material.prepare(corpus, work)
    train_all_heads(material, work)
    shutil.copyfile(heads_file(work, SHIPPED), LISTENER_WEIGHTS)
    save_judge(fit_phone_judge(judge_examples(material, work)), PHONE_JUDGE)
    click.echo(f"Wrote {LISTENER_WEIGHTS} and {PHONE_JUDGE}")


if __name__ == "__main__":
    main()
