"""The commands and their options."""

import atexit
import gc
import logging
import signal
import sys
from typing import Any

import click

from orfkit import pipeline
from orfkit.cache import OrfkitError
from orfkit.pipeline.commands import options
from orfkit.pipeline.output.formatting import explain_os_error


def _skip_last_collection() -> None:
    """Save the half second that exiting spends searching torch's objects for garbage."""
    if "triton" not in sys.modules:  # It would print a page of warnings about the objects that are left.
        gc.freeze()


def _call(name: str, given: dict[str, Any]) -> None:
    """Call the `orfkit.pipeline` function of this name with the options that were given, and print its result."""
    atexit.register(_skip_last_collection)
    log = logging.getLogger("orfkit")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)
    arguments = {option: value for option, value in given.items() if value not in (None, ())}
    try:
        result = getattr(pipeline, name)(**arguments)
        if result is not None:
            click.echo(result)
    except BrokenPipeError:
        raise  # click exits quietly, as `orfkit info | head` expects.
    except OrfkitError as error:
        raise click.ClickException(str(error)) from error
    except OSError as error:
        raise click.ClickException(explain_os_error(error)) from error


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="orfkit")
def app() -> None:
    """Assess children's oral reading fluency. Start with `orfkit demo`."""


@app.command(cls=options.Command)
@click.option("--model", metavar="M", help="A speech encoder.  [default: facebook/wav2vec2-base-960h]")
@click.option("--cache", metavar="DIR", help="The demo's own cache.  [default: cache/ inside --out]")
@click.option("--out", metavar="DIR", help="Where everything goes.  [default: work/demo]")
def demo(**given: Any) -> None:
    """Run every stage on the bundled sample."""
    _call("demo", given)


@app.command(cls=options.Command)
@click.argument("data", required=False)
@options.cache
@click.option(
    "--model",
    metavar="M",
    help="The name or folder of a speech encoder, such as wav2vec2, HuBERT, WavLM or Whisper.  "
    "[default: facebook/wav2vec2-large-960h-lv60-self]",
)
@click.option(
    "--aligner", metavar="M", help="A second recogniser to follow the texts: listener, or a CTC checkpoint."
)
@click.option("--precision", type=click.Choice(["fast", "exact"]), help="exact is float32.  [default: fast]")
@click.option("--frames", metavar="all|none|17,18", help="Layers whose frames are stored.  [default: all]")
@click.option("--trim/--no-trim", default=None, help="Trim silence from both ends.  [default: trim]")
@click.option("--egemaps/--no-egemaps", default=None, help="Run openSMILE, licensed for research only.")
@click.option(
    "--augment", type=int, metavar="N", help="Augmented copies of each recording, for xvector.  [default: 0]"
)
@options.together(options.encoder_device, options.jobs, options.scheduler)
def extract(**given: Any) -> None:
    """Store the features of some audio in the cache.

    DATA is a manifest, a folder of audio or one audio file. Without it, the cache's corpus is refreshed.
    On an existing cache, an option left out keeps the cache's value.
    """
    _call("extract", given)


@app.command(cls=options.Command)
@options.together(options.cache, options.layer, options.head, options.rated)
@options.by("Show the error and bias for each group.")
@click.option("--test-cache", metavar="DIR", help="Another rated cache to test the trained scorer on.")
def train(**given: Any) -> None:
    """Train a head from the cache, and test it on unseen speakers.

    --target may name several ratings, with commas between them.
    """
    _call("train", given)


@app.command(cls=options.Command)
@click.argument("data")
@click.option("--text", metavar="FILE|DIR", help="The passage (.txt, .docx or PDF), or a folder of them.")
@options.scorer
@options.by("A summary, and a page for each group; `folder` works too.")
@options.seconds
@click.option("--grade", metavar="1-6", help="With --season, gives the norm band.")
@click.option("--season", metavar="fall|winter|spring")
@options.together(options.roster, options.benchmarks, options.records)
@click.option("--no-records", is_flag=True, help="Keep no records of these readings.")
@options.together(options.audio, options.moved_model)
@click.option("--cache", metavar="DIR", help="A cache to reuse; it keeps its corpus.  [default: score's own]")
@options.together(options.encoder_device, options.jobs, options.scheduler, options.out)
def score(no_records: bool, **given: Any) -> None:
    """Score new recordings, enter them in the records, and write a report.

    DATA is one audio file, a folder of audio, a manifest, or an export of Teams or ODK.
    """
    if no_records:
        if given["records"]:
            raise click.UsageError("Give --records or --no-records, not both.")
        given["records"] = False
    _call("score", given)


@app.command(cls=options.Command)
@options.together(options.records, options.roster, options.benchmarks, options.scorer, options.seconds)
@options.together(options.moved_model, options.encoder_device)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: 8765, or any free one]")
def serve(**given: Any) -> None:
    """Review, correct, rate and record in a browser, on this machine."""
    # The server takes Ctrl-C as its signal to stop. Raising it again would cut short the work that is under way.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    _call("serve", given)


@app.command(cls=options.Command)
@options.records
@options.by("A summary, and a page for each group in each round.")
@click.option("--pupil", metavar="NAME", help="Only this child, by her name or id.")
@click.option("--round", metavar="NAME", help="Only this round.")
@options.together(options.benchmarks, options.audio, options.out)
def report(**given: Any) -> None:
    """Write the records as pages and tables, with a sheet for each parent."""
    _call("report", given)


@app.command(cls=options.Command)
@click.option(
    "--cache", metavar="DIR", multiple=True, help="Repeat it to compare models.  [default: work/cache]"
)
@click.option(
    "--layer",
    metavar="1,17,mean",
    help="The layers or layer weightings to compare.  [default: all; for several caches, only the weightings]",
)
@click.option("--speakers", metavar="10,20,all", help="Draw learning curves, by speakers and by raters.")
@click.option("--raters", metavar="1,2,all", help="The raters' curve's points.  [default: every number]")
@options.together(options.head, options.rated)
def sweep(**given: Any) -> None:
    """Compare layers, models, heads or amounts of training data.

    --head may name several heads, with commas between them.
    """
    _call("sweep", given)


@app.command(cls=options.Command)
@click.argument("runs", nargs=-1, required=True)
@click.option("--target", metavar="T", help="For runs that have several.  [default: each one's first]")
@options.out
def compare(**given: Any) -> None:
    """Show whether each run is better than the first."""
    _call("compare", given)


@app.command(cls=options.Command)
@click.argument("run", required=False)
@options.together(options.cache, options.target, options.ratings, options.out)
def transfer(**given: Any) -> None:
    """Test a saved scorer on another rated cache, before and after recalibration.

    RUN is a folder that train wrote. Without it, the bundled scorer is tested.
    """
    _call("transfer", given)


@app.command(cls=options.Command)
@click.option("--features", metavar="all|wcpm,pitch_sd", help="What to probe for.  [default: the paper's 19]")
@options.together(options.cache, options.layer, options.rated)
def probe(**given: Any) -> None:
    """Show which features the representations encode."""
    _call("probe", given)


@app.command(cls=options.Command)
@options.together(options.cache, options.seconds, options.out)
def export(**given: Any) -> None:
    """Write WCPM, miscues, word times and TextGrids."""
    _call("export", given)


@app.command(cls=options.Command)
@options.cache
@options.by("Count the recordings in each group.")
@click.option("--verify", is_flag=True, help="Check every shard against its checksum.")
def info(**given: Any) -> None:
    """Show what a cache holds, and what was skipped and why."""
    _call("info", given)


@app.command(cls=options.Command)
@click.option("--pupil", metavar="NAME", multiple=True, help="A child, by her name or id. May be repeated.")
@click.option("--speaker", metavar="NAME", multiple=True, help="The same as --pupil.")
@click.option("--id", metavar="ID", multiple=True, help="One recording. May be repeated.")
@click.option("--file", metavar="AUDIO", multiple=True, help="One recording, by its path. May be repeated.")
@click.option("--cache", metavar="DIR", help="A cache to erase from.  [default: all under work/]")
@options.records
@click.option("--yes", is_flag=True, help="Do not ask first. It asks only at a terminal.")
def erase(yes: bool, **given: Any) -> None:
    """Erase a child from the records, the caches and the reports."""
    if sys.stdin.isatty() and not yes:
        given["confirm"] = lambda plan: click.confirm(f"{plan}\nErase?")
    _call("erase", given)
