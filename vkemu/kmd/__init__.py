"""The kernel-mode driver. It reaches the hardware only by registers, memory and interrupts."""
