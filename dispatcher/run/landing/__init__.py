"""`--land`: a `checkout` turns an agent's files into a commit, and the `lander` lands it."""
