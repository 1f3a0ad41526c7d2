"""How the state is laid out in Redis, and read back."""
