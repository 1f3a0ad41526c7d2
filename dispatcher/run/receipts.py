"""What attempts under way have spent, noted on disk so that kill -9 loses none of it."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from dispatcher import locks
from dispatcher.files import JsonFile
from dispatcher.run.budget import Spending
from dispatcher.run.result_file import read_result
from events.requests import AddToReport
from events.values import Caller, TicketId


class Account(Struct, frozen=True):
    caller: Caller
    ticket: TicketId
    claim: str
    result_file: str
    earlier: Spending = Spending()
    step: Spending = Spending()


class Receipt:
    """One attempt's. It owns the folder of the attempt's result file."""

    def __init__(self, file: JsonFile[Account], account: Account) -> None:
        self.result_file = Path(account.result_file)
        self._file, self._account = file, account

    def note(self, earlier: Spending, step: Spending) -> None:
        self._account = replace(self._account, earlier=earlier, step=step)
        with contextlib.suppress(OSError):  # the queue is told as well
            self._file.write(self._account)

    def as_request(self) -> AddToReport:
        """With whatever the command wrote after the run had last looked."""
        account = self._account
        step = account.step.corrected_by(Spending.of(read_result(self.result_file).report))
        spent = asdict(account.earlier + step)
        return AddToReport(account.caller, account.ticket, account.claim, **spent)

    def remove(self) -> None:
        self._file.remove()
        shutil.rmtree(self.result_file.parent, ignore_errors=True)


class Receipts:
    """A run's own are in a folder that it keeps locked."""

    def __init__(self, home: Path) -> None:
        home.mkdir(exist_ok=True)
        with locks.exclusively(home):
            self._folder = Path(tempfile.mkdtemp(dir=home))
            self._lock = locks.take(self._folder)

    def open(self, caller: Caller, ticket: TicketId, claim: str) -> Receipt:
        # Not beside the log, which may be inside .git: Codex lets nothing be written there.
        scratch = Path(tempfile.mkdtemp(prefix="warp-"))
        account = Account(caller, ticket, claim, str(scratch / "result.json"))
        return Receipt(JsonFile(self._folder / scratch.name, Account), account)

    def abandoned(self) -> Iterator[Receipt]:
        """Those that other runs have left. Each is removed when the next is asked for."""
        with locks.exclusively(self._folder.parent):
            folders = [each for each in self._folder.parent.iterdir() if not locks.is_held(each)]
        for folder in folders:
            for file in (JsonFile(path, Account) for path in folder.glob("*")):
                if (account := file.read()) is not None:
                    yield (receipt := Receipt(file, account))
                    receipt.remove()
            with locks.exclusively(folder.parent):
                shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        """A receipt that is still there has yet to reach the queue."""
        with contextlib.suppress(OSError), locks.exclusively(self._folder.parent):
            self._folder.rmdir()
        if self._lock is not None:
            os.close(self._lock)
