"""The compute workload, behind the same two calls as a pass and its target."""

import numpy as np


def factors():
    return np.random.default_rng(1).uniform(0, 1, (2, 512, 512)).astype(np.float32)


def as_picture(product):
    """In grey. The products lie near 128, so this magnifies their differences."""
    grey = (np.frombuffer(product, np.float32).reshape(512, 512) * 8 - 896).clip(0, 255)
    return np.dstack([grey] * 3 + [np.full((512, 512), 255)]).astype(np.uint8)


class Matmul:
    """512x512 tiled matrix multiply"""

    def __init__(self, renderer, shader):
        self.factors = factors()
        self.kernel = renderer.kernel(shader("matmul.comp"))
        self.buffers = dict(
            enumerate(renderer.buffer(each) for each in (*self.factors, np.zeros((512, 512), np.float32)))
        )

    def submit(self):
        return self.kernel.dispatch(32, 32, bindings=self.buffers)

    def product(self):
        result = self.buffers[2]
        return np.frombuffer(result.map() if hasattr(result, "map") else result.read(), np.float32).reshape(512, 512)

    def read(self):
        return as_picture(self.product())
