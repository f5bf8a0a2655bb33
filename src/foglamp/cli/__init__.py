"""The command line, thin over the library."""

from foglamp.cli.commands import app


def main() -> None:
    app(prog_name="foglamp")
