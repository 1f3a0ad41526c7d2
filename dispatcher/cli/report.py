"""`warp report`."""

from pathlib import Path

import click
from msgspec.structs import replace

from dispatcher.cli.log import TIMES, since_option
from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.explain import report as reporting
from dispatcher.explain.moments import parse_time
from dispatcher.explain.outline import Section, as_markdown, as_text
from dispatcher.explain.report_outline import MOST_NEEDS, outline, pull_request
from events.errors import BadInput


@command("report", "warp report --since 18:00\nwarp report --markdown > night.md")
@since_option(help=f"Such as {TIMES}. [the latest night]")
@click.option("--all", "everything", is_flag=True, help="Every entry, not only the latest.")
@click.option("--markdown", is_flag=True, help="Describe the unmerged work, for a pull request.")
@with_client
def report(
    client: Client, as_json: bool, since: str | None, everything: bool, markdown: bool
) -> None:
    """Show what needs you, what to look at first, what landed, and how to merge it."""
    if as_json and markdown:
        raise BadInput("bad_usage", "Choose --json or --markdown, not both.")
    everything = everything or as_json or markdown

    def read() -> reporting.NightReport:
        return client.read(
            lambda source, seen: reporting.report(
                source,
                None if since is None else parse_time(since, seen.now),
                seen.now,
                None if everything else MOST_NEEDS,
            )
        )

    found = read()
    if found.branches:
        from dispatcher.run.landing.moved_branch import look_again

        if sum(look_again(client, Path.cwd(), each, found.since) for each in found.branches):
            found = read()
    if markdown:
        sections = (since is None and _unmerged(client, found.branches)) or outline(found, True)
        return answer(found, False, lambda: as_markdown(sections))
    if found.branches:
        from dispatcher.explain.merging import merge_steps

        steps = [step for each in found.branches for step in merge_steps(Path.cwd(), each)]
        found = replace(found, merge=steps)
    return answer(found, as_json, lambda: as_text(outline(found, everything)))


def _unmerged(client: Client, branches: list[str]) -> list[Section] | None:
    """For the branch that was worked on last."""
    from dispatcher.run.landing.unmerged import standing_of, unmerged_work

    if not branches or (standing := standing_of(Path.cwd(), branches[-1])) is None:
        return None
    queue = client.session.link.keys.queue
    work = client.read(lambda source, _: unmerged_work(source, queue, branches[-1], standing))
    found = client.read(lambda source, seen: reporting.report_on(source, work, seen.now))
    return pull_request(found, work)
