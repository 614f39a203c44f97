"""What a format's bits mean, worked out from its name and the specification. It shares no code with vkemu."""

import re

import numpy as np


class Reference:
    def __init__(self, name):
        layout, self.numeric = re.fullmatch(r"(\w+)_([A-Z]+)(?:_PACK\d+)?", name).groups()
        fields = [(letter, int(bits)) for letter, bits in re.findall(r"([A-Z])(\d+)", layout)]
        self.fields = fields[::-1] if "PACK" in name else fields  # From the lowest bit.
        self.bits = {"RGBA".index(letter if letter in "GBA" else "R"): n for letter, n in fields if letter not in "XE"}
        self.size = sum(bits for _, bits in fields) // 8
        self.kind = {"UINT": "u", "SINT": "i"}.get(self.numeric, "")
        self._is_shared = "E" in layout

    def random_texels(self, *shape):
        """Any bits that are not infinite or NaN, nor so large that a filter would overflow."""
        texels = np.random.default_rng(0).integers(0, 256, (*shape, self.size), np.uint8)
        texels[0, 0], texels[0, 1] = 255, 0
        texels[~(abs(self.decode(texels)) < 1e30).all(-1)] = 0
        return texels

    def decode(self, texels):
        """From bytes on the last axis to RGBA."""
        bits, codes = np.unpackbits(texels, -1, bitorder="little").astype(np.int64), {}
        for letter, count in self.fields:
            codes[letter], bits = bits[..., :count] @ 2 ** np.arange(count), bits[..., count:]
        colors = np.zeros((*texels.shape[:-1], 4)) + np.array([0, 0, 0, 1])
        for part, count in self.bits.items():
            code = codes[next(letter for letter in ("RDS", "G", "B", "A")[part] if letter in codes)]
            colors[..., part] = code * 2.0 ** (codes["E"] - 24) if self._is_shared else self._value(code, count)
        if self.numeric == "SRGB":
            rgb = colors[..., :3]
            rgb[:] = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return colors

    def _value(self, code, bits):
        if "FLOAT" in self.numeric:
            exponent_bits, mantissa_bits = (8 if bits == 32 else 5), _MANTISSAS[bits]
            rest, mantissa = np.divmod(code, 2**mantissa_bits)
            sign, exponent = np.divmod(rest, 2**exponent_bits)
            scale = 2.0 ** (np.maximum(exponent, 1) + 1 - 2 ** (exponent_bits - 1))
            value = (-1.0) ** sign * ((exponent > 0) + mantissa / 2**mantissa_bits) * scale
            return np.where(exponent == 2**exponent_bits - 1, np.where(mantissa, np.nan, np.inf), value)
        if self.numeric in ("SNORM", "SSCALED", "SINT"):
            code = np.where(code >= 2 ** (bits - 1), code - 2**bits, code)
        if self.numeric == "SNORM":
            return np.maximum(code / (2 ** (bits - 1) - 1), -1)
        return code / (2**bits - 1) if self.numeric in ("UNORM", "SRGB") else code

    def range(self, part):
        bits = self.bits.get(part, 8)
        if "FLOAT" in self.numeric:
            return -60000 * (self.numeric == "SFLOAT"), 60000
        if "NORM" in self.numeric or self.numeric == "SRGB":
            return -(self.numeric == "SNORM"), 1
        return (0, 2**bits - 1) if self.numeric[0] == "U" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)

    def random_colors(self, count):
        """As a shader holds them. Where conversion clamps, some are out of range."""
        random, (low, high) = np.random.default_rng(1), np.transpose([self.range(part) for part in range(4)])
        if self.kind:
            return random.integers(low, high, (count, 4), endpoint=True).astype(f"{self.kind}4")
        if "FLOAT" in self.numeric:
            return np.float32(random.uniform(-1, 3, (count, 4)) * 10.0 ** random.integers(-7, 5, (count, 1)))
        return np.float32(low + (high - low) * random.uniform(-0.1, 1.1, (count, 4)))

    def assert_nearest(self, texels, colors):
        """Each channel is within half a step of its colour, give or take the rounding of a float."""
        stored, colors = self.decode(texels).reshape(-1, 4), np.reshape(colors, (-1, 4)).astype(float)
        for part, bits in self.bits.items():
            wanted, found, low = colors[:, part].clip(*self.range(part)), stored[:, part], self.range(part)[0]
            step = 1 / (2 ** (bits + low) - 1) if self.numeric in ("UNORM", "SNORM", "SRGB") else 1
            if "FLOAT" in self.numeric:
                size = stored[:, :3].max(1) if self._is_shared else abs(wanted)
                step = 2.0 ** (np.floor(np.log2(np.maximum(size, 2.0**-14))) - _MANTISSAS[bits])
            elif self.numeric == "SRGB" and part < 3:
                wanted, found = (
                    np.where(x <= 0.0031308, x * 12.92, 1.055 * x ** (1 / 2.4) - 0.055) for x in (wanted, found)
                )
            assert (abs(found - wanted) <= 0.52 * step).all(), f"component {part}"


_MANTISSAS = {32: 23, 16: 10, 11: 6, 10: 5, 9: 8}
