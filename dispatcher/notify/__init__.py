"""Telling the world outside what a run has done, at least once."""
