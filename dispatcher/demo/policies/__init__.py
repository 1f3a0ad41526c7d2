"""`warp demo FILE`: scripted agents work a backlog under each policy, with time sped up."""
