"""`pbpbench protocols`."""

from typing import Any

import click

from pbpbench.cli.options import choose_experiments


@click.command()
@click.argument("names", nargs=-1, metavar="[PROTOCOL]...")
def protocols(names: tuple[str, ...]) -> None:
    """Show each protocol's data sets, methods and settings."""
    from pbpbench.experiments import EXPERIMENTS, PAPER_EXPERIMENTS

    page = click.HelpFormatter(max_width=100)
    for experiment in choose_experiments(names or list(EXPERIMENTS)):
        scope = experiment.full
        settings = (f"{key}={_as_typed(value)}" for key, value in scope.settings.items())
        optional = [name for name in experiment.methods if name not in scope.methods]
        optional += ["your own as module:Name"] * experiment.takes_user_methods
        optional += ["Label=predictions.csv"] * experiment.takes_predictions
        facts = {
            "data sets": ", ".join(scope.datasets),
            "methods": ", ".join(scope.methods),
            "if named": ", ".join(optional),
            "repeats": f"{scope.repeats}{', timed' * experiment.timed}",
            "settings": " ".join(settings),
        }
        with page.section(experiment.name):
            page.write_text(experiment.description)
            page.write_dl([(label, text) for label, text in facts.items() if text])
    if not names:
        with page.section("all"):
            page.write_text(", ".join(PAPER_EXPERIMENTS))
    click.echo(page.getvalue(), nl=False)


def _as_typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_as_typed, value))
    return "auto" if value is None else str(value).lower()
