"""The checks of a machine that `warp doctor` shows, and that `warp run` makes before it claims."""

from dispatcher.doctor.check import Check, checked, require
from dispatcher.doctor.examination import examine
from dispatcher.doctor.machine import low_disk

__all__ = ["Check", "checked", "examine", "low_disk", "require"]
