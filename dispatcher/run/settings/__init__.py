"""warp.toml: reading and writing it, accepting it, and suggesting a first one."""
