"""The command line's entry point. Each command calls the function of the same name in `orfkit.pipeline`."""

from orfkit.pipeline.cli.interrupts import stopping_on_ctrl_c


def main() -> None:
    """Run `orfkit`. The commands are imported inside this function, so that Ctrl-C is handled during start-up too."""
    with stopping_on_ctrl_c():
        from orfkit.pipeline.commands.app import app

        app(prog_name="orfkit")
