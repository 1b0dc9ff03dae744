"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from orfkit.pipeline.paths import DEFAULT_CACHE, DEFAULT_RECORDS

Callback = TypeVar("Callback", bound=Callable[..., Any])

cache = click.option("--cache", metavar="DIR", help=f"The feature cache.  [default: {DEFAULT_CACHE}]")
out = click.option("--out", metavar="DIR", help="Where results go.  [default: a folder under work/]")
jobs = click.option("--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
encoder_device = click.option(
    "--device", metavar="D", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]"
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, which must share the file system."
)
layer = click.option(
    "--layer",
    metavar="N|mean|gaussian|learned",
    help="One layer, or a weighted sum of all.  [default: gaussian]",
)
seconds = click.option("--seconds", metavar="N|all", help="The time limit for WCPM.  [default: 60]")
scorer = click.option(
    "--scorer", metavar="RUN", help="A folder that train wrote.  [default: the bundled scorer]"
)
moved_model = click.option("--model", metavar="M", help="Where the scorer's checkpoint is, if it has moved.")
records = click.option("--records", metavar="DIR", help=f"The records.  [default: {DEFAULT_RECORDS}]")
benchmarks = click.option("--benchmarks", metavar="FILE", help="Your own cut-offs, which the records keep.")
audio = click.option(
    "--audio/--no-audio", default=None, help="Put the voices in the report.  [default: audio]"
)


class Command(click.Command):
    """A command that refuses an option given twice, where click would silently keep only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if isinstance(option, click.Option) and not option.multiple and given.count(option) > 1:
                raise click.UsageError(
                    f"{option.opts[0]} is given more than once. Give it once; where it takes several values, put "
                    "commas between them.",
                    ctx,
                )
        return super().parse_args(ctx, args)


def by(purpose: str) -> Callable[[Callback], Callback]:
    """Return the --by option, with `purpose` as the start of its help text."""
    return click.option("--by", metavar="COLUMN", multiple=True, help=f"{purpose} May name several columns.")


def together(*options: Callable[[Any], Any]) -> Callable[[Callback], Callback]:
    """Combine several option decorators into one. The help lists the options in the order given."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


roster = together(
    click.option("--roster", metavar="FILE", help="A table of the pupils, with a column `name` or `id`."),
    click.option("--round", metavar="NAME", help="The round of assessment.  [default: the date]"),
)
# These options are for the commands that use ratings.
target = click.option("--target", metavar="T", help="The rating to predict.  [default: the only one]")
ratings = click.option("--ratings", metavar="FILE", help="A table whose columns replace the manifest's.")
rated = together(
    target,
    ratings,
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Seeds the training.  [default: 0]"),
    out,
)
# These options choose a head and how it is trained.
head = together(
    click.option(
        "--head",
        metavar="vanilla|aligned|forest|xvector|fusion",
        help="The model on top of the features.  [default: vanilla]",
    ),
    click.option("--frame-stack", metavar="768,512,284", help="Widths of layers before the pooling."),
    click.option(
        "--pooling", metavar="P", help="For xvector: flatten, stats, gated, attention or attention-stats."
    ),
    click.option("--input", metavar="voicing|egemaps|layers", help="What xvector reads."),
    click.option("--loss", metavar="ccc|cce|qwk", help="cce and qwk predict ordinal levels."),
    click.option(
        "--levels",
        metavar="5,7,9",
        help="Thresholds between levels.  [default: the floor of the mean rating]",
    ),
    click.option(
        "--hold-out",
        metavar="COLUMN",
        help="Test on an unseen passage, school or the like, and unseen speakers.",
    ),
    click.option("--device", metavar="D", help="cpu, cuda or cuda:N.  [default: cpu]"),
    jobs,
)
