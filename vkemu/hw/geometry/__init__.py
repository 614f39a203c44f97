"""From indices to primitives: vertex fetch, vertex shading, assembly and clipping."""
