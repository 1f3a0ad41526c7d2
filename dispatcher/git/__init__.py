"""The only caller of git. Every call blocks, and none of it knows of the queue."""
