"""Working tickets with agents: `warp run`, `warp fleet run` and the Python `Runtime`.

Start at `runner`. It claims for each `agent` that the `scheduler` gives a worker, and hands the
claim to the `pipeline`, which takes one `attempt` through the `stages` and settles it once.
"""
