"""What running the old and the new tests shows of a change, and what may not land."""
