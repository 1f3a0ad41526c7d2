"""The agent programs. A `driver` turns a request into a reply, and `answer` says what it meant."""
