"""Working tickets with commands: what `warp run` and fleets share.

A `Crew` of members takes seats at workers (`seating`), and each claim becomes an `Attempt`: one
command, kept alive, watched and settled.
"""
