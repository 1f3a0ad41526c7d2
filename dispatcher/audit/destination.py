"""Where an export goes: it arrives whole, or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from dispatcher.files import replacing
from events.errors import BadInput


@contextmanager
def written_whole(path: Path | None) -> Iterator[IO[bytes]]:
    """A file whose contents reach `path`, or stdout, only if nothing fails."""
    try:
        if path is None or (path.exists() and not path.is_file()):  # a device or a pipe
            with tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                with click.open_file(path or "-", "wb") as target:
                    shutil.copyfileobj(file, target)
                    target.flush()
        else:
            # Only its owner may read it: it holds every ticket, and the tokens of live claims.
            with replacing(Path(os.path.realpath(path)), 0o600) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"The export cannot be written to {path or 'the output'}: {error.strerror}."
        raise BadInput("cannot_write", message) from None
