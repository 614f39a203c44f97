"""Times vkemu beside llvmpipe. Run it with `make benchmark`."""
