"""The command line. Each command is a thin call of the function of that name in `orfkit.pipeline`."""

from orfkit.pipeline.cli.interrupts import stopping_on_ctrl_c


def main() -> None:
    """Run `orfkit`. Everything else is imported in here, so that Ctrl-C during start-up is handled too."""
    with stopping_on_ctrl_c():
        from orfkit.pipeline.commands.app import app

        app(prog_name="orfkit")
