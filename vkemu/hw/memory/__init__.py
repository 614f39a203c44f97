"""Physical memory, the MMU, and the ports through which units reach memory."""
