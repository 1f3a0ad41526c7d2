"""Working tickets with agents: `warp run`, `warp fleet run` and the Python `Runtime`.

Start at `attempt`, which is what happens to one ticket. Each of its steps gives a `verdict`, and
`policy` says what follows. `runner` claims the tickets and settles them.
"""
