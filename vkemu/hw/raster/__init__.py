"""From primitives to quads: set-up, binning, coverage, early Z and interpolation."""
