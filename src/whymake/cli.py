"""The `whymake` command. Each subcommand imports only what it needs, to start quickly."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from whymake.spec.errors import StudyError


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        """Show what the user can mend as a message, not a traceback."""
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (StudyError, OSError) as error:
            from whymake.pipeline.console import say

            say(str(error), "red", error=True)
            raise typer.Exit(1) from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_FOR_SNAKEMAKE = {"allow_extra_args": True, "ignore_unknown_options": True}


def _option(value: str, help: str) -> Any:
    return Option(metavar=value, help=help, show_default=False)


def _names(lists: list[str]) -> list[str]:
    """Names between commas. Double quotes keep together one that holds a comma."""
    rows = csv.reader(lists, skipinitialspace=True)
    return list(dict.fromkeys(name.strip() for row in rows for name in row if name.strip()))


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"whymake {version('whymake')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Causal analysis from a table, a graph and one params.yaml.

    Make a study with `init`. The other commands work in its folder.
    """


@app.command(context_settings={"allow_extra_args": True})
def init(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="[DIR]", show_default=False)] = Path(),
    example: Annotated[str | None, _option("NAME", "Copy an example, such as nhefs.")] = None,
    data: Annotated[str | None, _option("FILE", "Your table, or its URL.")] = None,
    treatment: Annotated[str | None, _option("COLUMN", "The cause.")] = None,
    outcome: Annotated[str | None, _option("COLUMN", "What it may affect.")] = None,
    confounders: Annotated[list[str] | None, _option("A,B", "Causes of both.")] = None,
    control: Annotated[str | None, _option("LABEL", "The arm to compare with.")] = None,
    treated: Annotated[str | None, _option("LABEL", "The arm that was treated.")] = None,
    event: Annotated[str | None, _option("LABEL", "The outcome's value that counts.")] = None,
    experiment: Annotated[bool, Option("--experiment", help="The arms were random.")] = False,
    allocation: Annotated[str | None, _option("A=1,B=1", "Its planned split, or equal.")] = None,
    unit: Annotated[str | None, _option("COLUMN", "What a panel follows over time.")] = None,
    time: Annotated[str | None, _option("COLUMN", "The period of a panel or series.")] = None,
) -> None:
    """Make a study, from an example or from your table.

    With no options, this copies the discount example, or completes a folder that has a
    params.yaml. It sets up git and DVC, adds to .gitignore, and never overwrites a file.
    """
    from whymake.commands.init import init
    from whymake.commands.init.draft import Basis

    if context.args:
        raise StudyError(
            f"`{context.args[0]}` is one word too many. Put commas between names, as in "
            "--confounders A,B, and quotes round a name with spaces."
        )
    asked = {"treatment": treatment, "outcome": outcome}
    asked |= {"control": control, "treated": treated, "event": event}
    split = allocation or ("" if experiment else None)
    followed = {key: name for key, name in (("unit", unit), ("time", time)) if name}
    init(folder, example, data, asked, Basis(_names(confounders or []), split, followed))


@app.command()
def check(
    adjust: Annotated[
        list[str] | None, _option("A,B", "Judge this adjustment set instead; exit 1 if invalid.")
    ] = None,
) -> None:
    """Validate the settings, data and graph. Fits nothing.

    Prints the adjustment set, each variable's role, and the rows that will be used.
    """
    from whymake.commands.check import check

    raise typer.Exit(0 if check(Path.cwd(), None if adjust is None else _names(adjust)) else 1)


@app.command(context_settings=_FOR_SNAKEMAKE)
def run(context: typer.Context) -> None:
    """Run the study. Further arguments go to Snakemake."""
    from whymake.commands.run import run

    run(Path.cwd(), context.args)


@app.command(context_settings=_FOR_SNAKEMAKE)
def verify(context: typer.Context) -> None:
    """Recompute from nothing, and compare with results/.

    Exits 0 only if every table is identical. Further arguments go to Snakemake.
    """
    from whymake.commands.verify import verify

    raise typer.Exit(0 if verify(Path.cwd(), context.args) else 1)


@app.command()
def diff(
    first: Annotated[str, Argument(metavar="[A]", show_default=False)] = "HEAD",
    second: Annotated[str, Argument(metavar="[B]", show_default=False)] = "workspace",
) -> None:
    """Explain why two runs differ.

    A and B are result folders, git revisions or DVC experiments. B is the present results/
    unless given, and A is HEAD.
    """
    from whymake.commands.diff import diff

    diff(Path.cwd(), first, second)


@app.command()
def discover(
    table: Annotated[str | None, Argument(metavar="[TABLE]", show_default=False)] = None,
    out: Annotated[Path, Option(metavar="FILE", help="A new file.")] = Path("draft-graph.txt"),
    columns: Annotated[list[str] | None, _option("A,B", "Use only these columns.")] = None,
    known: Annotated[list[str] | None, _option("'A -> B'", "An arrow that is there.")] = None,
    forbid: Annotated[list[str] | None, _option("'A -> B'", "An arrow that cannot be.")] = None,
    order: Annotated[list[str] | None, _option("A,B", "Repeat, from early to late.")] = None,
    alpha: Annotated[float, Option(help="Level of the tests of independence.")] = 0.01,
    resamples: Annotated[int, Option(min=1, help="For each edge's stability.")] = 100,
    seed: Annotated[int, Option(min=0, help="Of the resamples.")] = 0,
) -> None:
    """Draft a graph from the data, for you to edit.

    TABLE is the study's unless given. No run uses the draft until params.yaml names it.
    """
    from whymake.commands.discover import write_draft

    write_draft(
        Path.cwd(),
        table,
        out,
        columns=_names(columns or []),
        known=known or [],
        forbidden=forbid or [],
        order=[_names([tier]) for tier in order or []],
        alpha=alpha,
        resamples=resamples,
        seed=seed,
    )


@app.command()
def score(
    table: Annotated[str, Argument(metavar="TABLE", show_default=False)],
    out: Annotated[Path, Option(metavar="FILE", help="CSV or Parquet.")] = Path("scores.csv"),
) -> None:
    """Predict the effect for each row of a new table.

    The study needs `heterogeneity`, and must have been run.
    """
    from whymake.commands.score import export_scores

    export_scores(Path.cwd(), table, out)


@app.command()
def ui(port: Annotated[int, Option(min=1, max=65535, help="Port to listen on.")] = 5000) -> None:
    """Browse the logged runs in MLflow, on this machine only."""
    from whymake.commands.ui import serve

    serve(Path.cwd(), port)


@app.command()
def clean(
    everything: Annotated[
        bool, Option("--all", help="Also remove what the present settings use.")
    ] = False,
) -> None:
    """Free the store of finished steps. Results and MLflow's runs are kept."""
    from rich.filesize import decimal

    from whymake.commands.clean import clean

    typer.echo(f"Freed {decimal(clean(Path.cwd(), everything))}.")
