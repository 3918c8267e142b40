"""The shell around the lane engine: Kafka on one side, and HTTP on the other."""
