"""What became of every delivery: a view of the attempts topic, and the ways to search it."""
