"""The command line, thin over the library."""

import signal

from foglamp.cli.commands import app


def main() -> None:
    # So that trials are saved, and shards deleted, when a scheduler ends the job.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="foglamp")
