"""Running commands, so that none outlives its run and all that they print reaches a log."""
