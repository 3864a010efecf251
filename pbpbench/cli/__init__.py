"""The command line: options in, calls out. Commands import late, so that --help is instant."""

import atexit
import gc
import io
import logging
import signal
import sys
from typing import Any

import click

from pbpbench import __version__
from pbpbench.cli import check, datasets, export, fit, predict, protocols, run, show, suggest
from pbpbench.cli.options import say
from pbpbench.errors import PbpbenchError
from pbpbench.signals import handling


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which must tidy up as Ctrl-C does."""


def _terminate(number: int, frame: Any) -> None:
    raise _Terminated


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


_MESSAGES = _Messages()


class _Program(click.Group):
    """Turns what can go wrong into a message and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with handling(signal.SIGTERM, _terminate):
                return super().invoke(context)
        except PbpbenchError as error:
            say(f"Error: {error}")
            context.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            say(f"Error: {place}{error.strerror or error}")
            context.exit(1)
        except KeyboardInterrupt as stop:
            resumes = context.invoked_subcommand in ("datasets", "run", "plot", "report")
            kept = " What had finished is kept, and the same command does the rest."
            say(f"\nInterrupted.{kept if resumes else ''}")
            context.exit(128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT))


@click.group(
    cls=_Program,
    commands=[
        datasets.datasets,
        protocols.protocols,
        run.run,
        check.check,
        show.plot,
        show.report,
        fit.fit,
        predict.predict,
        suggest.suggest,
        export.export,
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(__version__, prog_name="pbpbench")
def main() -> None:
    """Reproduce two papers on Bayesian neural networks, and benchmark your own data and models.

    \b
    Start with:
      pbpbench run early-stopping
      pbpbench report

    \b
    Or predict from a table of yours:
      pbpbench fit measured.csv --target strength
      pbpbench predict model.npz new.csv
    """
    gc.set_threshold(100_000)  # At the default of 700, a quarter of `predict` goes to this search.
    # Once it has freed such a block, glibc keeps smaller ones. Else a third of a small committee's
    # time goes to fetching the same pages again.
    bytes(30_000_000)
    atexit.register(gc.freeze)  # Or Python spends up to a second on a last search for garbage.
    runner_log = logging.getLogger("pbpbench.runner")
    runner_log.setLevel(logging.INFO)
    runner_log.addHandler(_MESSAGES)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every encoding has the tables' α and †.
        sys.stdout.reconfigure(errors="replace")
