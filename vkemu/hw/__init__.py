"""The device. It knows only bytes: register writes, its memory, and the interrupts that it raises."""
