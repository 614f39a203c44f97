"""The front end: from SPIR-V words to scalar IR. `entry_point.translate` is the way in."""
