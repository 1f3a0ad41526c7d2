"""Confining agents, and all that runs from a worktree's files, with bubblewrap."""
