"""The version of warp."""

__version__ = "0.3.0"
