"""The shader core: the verifier, the translator, the descriptor cache and the texture unit."""
