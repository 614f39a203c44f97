"""The command processor: from the ring to batches of work."""
