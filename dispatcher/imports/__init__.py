"""Brings in a plan, or a tracker's export.

`readers` give rows, `backlog` checks them, `resolve` follows their links and gives a plan's tasks
their ids (`identity`, `matching`), `changes` compares the result with the queue, `remarks` says
what its author should know of that, and `apply` sends the difference.
"""

from dispatcher.imports.options import Options
from dispatcher.imports.resolve import read_tickets

__all__ = ["Options", "read_tickets"]
