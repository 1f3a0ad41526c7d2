"""Running one of the user's shell commands outside any attempt."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from dispatcher.run.failing_line import failure_reason
from dispatcher.run.run import Run


async def failure_of(
    run: Run,
    flag: str,
    command: str,
    *,
    directory: Path,
    log_name: str,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> str | None:
    """Why the command that this flag gave failed, and where its log is. None if it passed."""
    log, words = run.workspace.open_log(log_name), ["/bin/sh", "-c", command]
    environment = {**run.environment, **(env or {})}
    try:
        async with asyncio.timeout(run.options.timeout):
            ended = await run.launcher.execute(
                words, directory=directory, environment=environment, log=log, stdin=stdin
            )
    except TimeoutError:
        return f"{flag} ran past the --timeout (see {log.path})"
    except OSError as error:
        return f"{flag} cannot start: {error}"
    if not ended.status:
        return None
    return f"{failure_reason(f'{flag} {ended.describe()}', ended.output)} (see {log.path})"
