"""Which ready ticket a holder gets first: the index of ready tickets, and the walk over it."""
