"""The version of warp."""

__version__ = "0.2.0"
