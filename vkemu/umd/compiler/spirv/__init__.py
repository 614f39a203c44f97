"""The front end: from SPIR-V words to scalar IR."""
