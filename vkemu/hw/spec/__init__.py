"""The programming manual: all that a driver may know about the hardware."""
