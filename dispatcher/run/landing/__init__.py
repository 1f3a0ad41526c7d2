"""What the stages of `--land` share: the merge queue, the branch's tip and each ticket's work."""
