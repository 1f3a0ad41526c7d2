"""Where a checkout's settings are, whether they may be used, and the TOML in them."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dispatcher.files import replacing
from dispatcher.git.program import Git, look_up
from dispatcher.run.config import SETTINGS_FILE
from events.errors import BadInput

_LARGEST = 256 * 1024


class SettingsFile:
    """`root` is the top of the user's checkout, or else the current folder."""

    def __init__(self, given: str | None = None) -> None:
        top = look_up("rev-parse", "--show-toplevel")
        self.root = Path(top) if os.path.isdir(top) else Path.cwd()
        self._usual = self.root / SETTINGS_FILE
        self.path = self._usual if given is None else Path(given).expanduser().absolute()
        self.name = given or os.path.relpath(self.path)

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def is_accepted(self) -> bool:
        """One that git tracks may have come with a clone. So may one that git will not speak of."""
        if (mark := self._mark()) is None:
            return not any((each / ".git").exists() for each in (self.root, *self.root.parents))
        if mark.exists():
            return True
        tracked = Git(self.root).ask("ls-files", f":(icase){SETTINGS_FILE}")
        return not (tracked.status or tracked.out)

    def accept(self) -> None:
        if self.path.resolve() == self._usual.resolve() and (mark := self._mark()) is not None:
            mark.touch()

    def text(self) -> str:
        try:
            with self.path.open("rb") as file:
                data = file.read(_LARGEST + 1)
            if len(data) > _LARGEST:
                raise BadInput("too_large", f"{self.name} is larger than {_LARGEST >> 10} KB.")
            return data.decode(json.detect_encoding(data))
        except OSError as error:
            raise self.fault(f"it cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise self.fault("it is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None

    def read(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text())
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = 'Text goes in straight quotes, as in verify = "make test".'
            raise self.fault(f"it is not TOML: {error}.", hint) from None

    def update(self, values: Mapping[str, Any]) -> None:
        """Set these keys, or with None remove them. Comments, and other keys, stay as they are."""
        import tomlkit  # slow to load

        text = self.text() if self.exists() else ""
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        for key, value in values.items():
            if value is None:
                document.pop(key, None)
            elif document.get(key) != value:
                document[key] = value
        written = document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")
        path = self.path.resolve()
        try:
            with replacing(path, path.stat().st_mode & 0o777 if path.exists() else 0o666) as file:
                file.write(written.encode())
        except OSError as error:
            raise self.fault(f"it cannot be written: {error.strerror}.") from None
        except UnicodeError:
            raise self.fault("a value is not UTF-8 text.") from None

    def fault(self, message: str, hint: str = "") -> BadInput:
        return BadInput("bad_settings", f"{self.name}: {message}", hint)

    def _mark(self) -> Path | None:
        """In the checkout's own git folder, which no clone brings along."""
        folder = look_up("rev-parse", "--absolute-git-dir")
        return Path(folder, "warp-settings-accepted") if folder else None
