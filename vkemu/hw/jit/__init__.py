"""Host code generation: numba kernels and vector routines, through one cache and one loader."""
