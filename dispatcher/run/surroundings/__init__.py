"""The variables and the Python environment with which commands find a worktree's own code."""
