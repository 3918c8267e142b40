"""Sends a range of history again, as jobs that are durable, paced and behind fresh traffic."""
