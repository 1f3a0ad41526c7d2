"""How requests reach a queue and replies come back."""
