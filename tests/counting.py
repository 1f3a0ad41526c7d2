"""A state that counts the work of its rankings, so that no test has to time them."""

from projections.state import State


class CountingState(State):
    orders_opened = entries_read = 0

    def entries(self, order):
        self.orders_opened += 1
        return self._counted(super().entries(order))

    def entries_behind(self, order, head):
        return self._counted(super().entries_behind(order, head))

    def _counted(self, entries):
        for entry in entries:
            self.entries_read += 1
            yield entry
