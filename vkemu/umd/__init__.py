"""The user-mode driver: turns state and commands into packets, and shaders into binaries."""
