"""Runs the real lanes, timers, store and checkpoint on virtual time, under seeded faults."""
