"""`warp fleet`: the commands that read a `.mty` file. Each imports the parser only when run."""

from pathlib import Path

import click

from dispatcher.cli.options import command, options
from dispatcher.cli.output import answer, say
from dispatcher.extras import need_extra
from dispatcher.fleet.placement import LAST_WORKER
from events.errors import BadInput

file_argument = click.argument("file", type=click.Path(path_type=Path))
# A script may pass these to every command; those that only read the file have no use for them.
_unused = options(
    *(click.option(name, hidden=True, expose_value=False) for name in ("--queue", "--redis-url"))
)


class _Commands(click.Group):
    """`run` is loaded only when wanted: unlike the others, it needs Redis's slow-loading client."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*super().list_commands(ctx), "run"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name != "run":
            return super().get_command(ctx, cmd_name)
        from dispatcher.cli.fleet_run import run

        return run


@click.group(cls=_Commands, epilog="\b\nExample:\n  warp fleet check night.mty")
def fleet() -> None:
    """Declare which agents work the queue, and where, in a .mty file."""


@command("check", "warp fleet check fleet.mty --workers 4")
@file_argument
@_unused
@click.option("--deterministic", is_flag=True, help="Check it for a run with one worker.")
@click.option(
    "--workers",
    type=click.IntRange(1, LAST_WORKER + 1),
    metavar="N",
    help="Check its pins against this many workers, as a run would.",
)
def check(file: Path, deterministic: bool, workers: int | None, as_json: bool) -> int:
    """Report every error and warning in a fleet file. Exits 1 on an error."""
    from dispatcher.fleet.language import checker, pins, report

    if deterministic and workers not in (None, 1):
        raise BadInput("bad_usage", "A deterministic run has one worker.", "Leave out --workers.")
    checked = checker.check_file(file, deterministic=deterministic)
    if workers is not None and not deterministic:
        checked = pins.with_workers(checked, workers)
    answer(report.as_json(checked), as_json, lambda: report.as_lines(checked, str(file)))
    return 0 if checked.ok else 1


@command("doc", "warp fleet doc fleet.mty > fleet.html")
@file_argument
@_unused
def doc(file: Path, as_json: bool) -> int:
    """Print an HTML page with a card for each agent."""
    from dispatcher.fleet.language import cards, checker, report

    checked = checker.check_file(file)
    html = cards.page(checked, file.name) if checked.ok else None
    if as_json:
        answer({**report.as_json(checked), "html": html}, as_json, list)
    else:
        if checked.diagnostics:
            say(report.as_lines(checked, str(file)), err=True)
        if html is not None:
            click.echo(html.encode())  # the page declares UTF-8, whatever the locale
    return 0 if checked.ok else 1


@click.command(epilog="\b\nExample, as an editor's command (see docs/fleet.md):\n  warp fleet lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors insist
def lsp() -> None:
    """Be an editor's language server, on stdio."""
    need_extra("lsp", "The language server")
    from dispatcher.fleet.editor.server import serve

    serve()


for subcommand in (check, doc, lsp):
    fleet.add_command(subcommand)
