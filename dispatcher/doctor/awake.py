"""Keeping the machine from sleeping."""

import threading

from dispatcher.doctor.check import Check


class Awake:
    """It asks the desktop from a thread of its own, which may take a while to answer."""

    def __init__(self) -> None:
        self._release: threading.Event | None = None

    def keep(self, is_wanted: bool) -> None:
        if is_wanted and self._release is None:
            self._release = threading.Event()
            threading.Thread(target=_hold, args=[self._release], name="awake", daemon=True).start()
        elif self._release is not None and not is_wanted:
            self._release.set()
            self._release = None


def check_sleep() -> Check:
    released = threading.Event()
    released.set()
    if method := _hold(released):
        return Check("sleep", "ok", f"A run keeps this machine awake, through {method}.")
    hint = "If it sleeps when idle, switch that off, or start warp with `systemd-inhibit warp run`."
    return Check("sleep", "warning", "A run cannot keep this machine awake.", hint)


def _hold(release: threading.Event) -> str | None:
    """Returns the name of the method that worked, if one did."""
    from wakepy import keep  # slow to load

    with keep.running(on_fail="pass") as mode:
        method = mode.active_method
        release.wait()
    return method.name if method else None
