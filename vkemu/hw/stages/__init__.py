"""Tessellation, geometry, task and mesh shaders. A draw that has none of them never comes here."""
