"""The device's on-chip state: the structs that its units share. Addresses here are the host's.

Nothing above the hardware can see these. What a driver may see is in `spec`.
"""
