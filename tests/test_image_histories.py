"""Random histories of passes, transfers and reads on every level and layer of an image, against a NumPy model."""

import numpy as np
import pytest

import vkemu as vk
from tests.studio import Layout, Load, open_studio

Usage, Create = vk.ImageUsage, vk.ImageCreate
OWN, OTHER = vk.Format.R32_UINT, vk.Format.R8G8B8A8_UINT
CONFIGURATIONS = {
    "desktop": ("desktop", {}),
    "legacy": ("legacy", {}),
    "mobile": ("mobile", {}),
    "small tiles": ("mobile", {"tile.size": 8, "tile.parameter_kib": 1, "compression.copy_unit": False}),
}
SHAPES = {
    "array": {"size": (75, 41), "array_layers": 3, "flags": Create.MUTABLE_FORMAT},
    "cube": {"size": (35, 35), "array_layers": 6, "flags": Create.MUTABLE_FORMAT | Create.CUBE_COMPATIBLE},
    "volume": {"size": (67, 21, 5), "flags": Create.MUTABLE_FORMAT | Create.TYPE_2D_ARRAY_COMPATIBLE},
}
LEVELS = 3
SCREEN = "void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0, 1); }"
PAINT = """
#extension GL_EXT_multiview : require
layout(push_constant) uniform Push { uint value, slope, is_bytes; };
layout(location = 0) out uvec4 color;
void main() {
    uint word = value + slope * uint(gl_FragCoord.x) + gl_ViewIndex;
    color = is_bytes != 0 ? uvec4(word) >> uvec4(0, 8, 16, 24) & 255u : uvec4(word);
}"""
FETCH = """
layout(local_size_x = 32) in;
layout(push_constant) uniform Push {{ int level; }};
layout(binding = 0) uniform usampler{} picture;
layout(binding = 1) buffer Texels {{ uint texels[]; }};
void main() {{
    ivec3 size = textureSize(picture, level), at = ivec3(gl_GlobalInvocationID);
    if (at.x < size.x) texels[(at.z * size.y + at.y) * size.x + at.x] = texelFetch(picture, at, level).r;
}}"""


class History:
    """Each step records one command, and makes the same change to `model`. A few values recur, as in real frames."""

    def __init__(self, studio, shape, seed):
        self.studio, self.device, self.random = studio, studio.device, np.random.default_rng(seed)
        usage = Usage.COLOR_ATTACHMENT | Usage.SAMPLED | Usage.TRANSFER_SRC | Usage.TRANSFER_DST
        self.image = self.device.create_image(format=OWN, usage=usage, mip_levels=LEVELS, **shape)
        self.is_volume, self.pipelines, self.reads = len(shape["size"]) == 3, {}, []
        sides = [[max(side >> level, 1) for side in shape["size"][::-1]] for level in range(LEVELS)]
        self.model = [np.zeros([shape.get("array_layers"), *each][-3:], np.uint32) for each in sides]
        self.layouts = [Layout.UNDEFINED] * LEVELS
        fetch = studio.glsl("comp", FETCH.format("3D" if self.is_volume else "2DArray"))
        self.fetcher = self.device.create_compute_pipeline(self.device.create_shader_module(fetch))

    def run(self, steps):
        with self.studio.commands() as self.commands:
            for level in range(LEVELS):
                self.clear(level)
            for _ in range(steps):
                step = self.pick(*[self.draw] * 4, self.clear, self.upload, self.copy, self.download, self.fetch)
                step(self.number(LEVELS))
            for level in range(LEVELS):
                self.download(level)
        for buffer, expected in self.reads:
            assert np.array_equal(buffer.map(np.uint32).reshape(expected.shape), expected)

    def number(self, *limits):
        return int(self.random.integers(*limits))

    def pick(self, *choices):
        return choices[self.number(len(choices))]

    def value(self):
        return self.pick(7, 0x01020304, 0x7F00FF00)

    def part(self, length):
        start = self.number(length)
        return slice(start, self.number(start, length) + 1)

    def rectangle(self, level):
        _, height, width = self.model[level].shape
        rows, columns = (self.part(height), self.part(width)) if self.number(2) else np.s_[0:height, 0:width]
        return rows, columns, (columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)

    def change(self, level, best):
        old, new = self.layouts[level], self.pick(best, best, Layout.GENERAL)
        self.layouts[level] = new
        self.commands.pipeline_barrier(
            vk.ImageBarrier(self.image, old_layout=old, new_layout=new, base_mip_level=level, level_count=1)
        )
        return new

    def draw(self, level):
        layout, format = self.change(level, Layout.COLOR_ATTACHMENT_OPTIMAL), self.pick(OWN, OTHER)
        first, is_bytes = self.number(len(self.model[level])), format is OTHER
        mask = self.pick(0, 0b101) if first + 3 <= len(self.model[level]) else 0
        view = self.device.create_image_view(
            self.image,
            view_type=vk.ImageViewType.TYPE_2D_ARRAY,
            format=format,
            base_mip_level=level,
            level_count=1,
            base_array_layer=first,
        )
        if (format, mask) not in self.pipelines:
            formats = vk.RenderingFormats(colors=[format], view_mask=mask)
            self.pipelines[format, mask] = self.studio.pipeline(None, PAINT, SCREEN, rendering=formats)
        (rows, columns, area), load, value = self.rectangle(level), self.pick(Load.CLEAR, Load.LOAD), self.value()
        color = list(value.to_bytes(4, "little")) if is_bytes else [value] * 4
        target = vk.RenderingAttachment(view, layout=layout, load_op=load, clear_value=color)
        views = {index: self.model[level][first + index] for index in ((0, 2) if mask else (0,))}
        for texels in views.values() if load is Load.CLEAR else ():
            texels[rows, columns] = value
        with self.commands.rendering(colors=[target], area=area, view_mask=mask):
            self.commands.bind_pipeline(self.pipelines[format, mask])
            for _ in range(self.number(3)):
                (*scissor, place), value, slope = self.rectangle(level), self.value(), self.number(2)
                self.commands.set_scissor(*place)
                self.commands.push_constants(np.uint32([value, slope, is_bytes]))
                self.commands.draw(3, instance_count=self.pick(1, 140))
                y, x = (
                    slice(max(one.start, other.start), min(one.stop, other.stop))
                    for one, other in zip((rows, columns), scissor, strict=True)
                )
                for index, texels in views.items():
                    texels[y, x] = value + slope * np.arange(x.start, x.stop) + index

    def clear(self, level):
        self.change(level, Layout.TRANSFER_DST_OPTIMAL)
        self.model[level][:] = value = self.value()
        self.commands.clear_color_image(self.image, [value] * 4, base_mip_level=level, level_count=1)

    def upload(self, level):
        self.change(level, Layout.TRANSFER_DST_OPTIMAL)
        rows, columns, region = self.rectangle(level)
        texels = self.model[level][:, rows, columns]
        texels[:] = self.random.integers(1 << 32, size=texels.shape)
        buffer = self.studio.buffer(texels, vk.BufferUsage.TRANSFER_SRC)
        self.commands.copy_buffer_to_image(buffer, self.image, mip_level=level, region=region)

    def copy(self, level):
        other = (level + self.number(1, LEVELS)) % LEVELS
        self.change(level, Layout.TRANSFER_SRC_OPTIMAL)
        self.change(other, Layout.TRANSFER_DST_OPTIMAL)
        (rows, columns, region), slices = self.rectangle(max(level, other)), len(self.model[max(level, other)])
        self.model[other][:slices, rows, columns] = self.model[level][:slices, rows, columns]
        box = (*region[:2], 0, *region[2:], slices if self.is_volume else 1)
        options = {"src_mip_level": level, "dst_mip_level": other, "src_region": box}
        if self.number(2):
            self.commands.copy_image(self.image, self.image, dst_offset=region[:2], **options)
        else:
            self.commands.blit_image(self.image, self.image, dst_region=box, **options)

    def result(self, level):
        usage = vk.BufferUsage.TRANSFER_DST | vk.BufferUsage.STORAGE_BUFFER
        self.reads.append((self.studio.buffer(np.zeros_like(self.model[level]), usage), self.model[level].copy()))
        return self.reads[-1][0]

    def download(self, level):
        self.change(level, Layout.TRANSFER_SRC_OPTIMAL)
        self.commands.copy_image_to_buffer(self.image, self.result(level), mip_level=level)

    def fetch(self, level):
        base = self.number(level + 1)
        for each in range(base, level + 1):
            self.change(each, Layout.SHADER_READ_ONLY_OPTIMAL)
        view = self.device.create_image_view(self.image, base_mip_level=base, level_count=level + 1 - base)
        self.studio.bind(self.commands, self.fetcher, (view, self.device.create_sampler()), self.result(level))
        self.commands.push_constants(np.int32([level - base]))
        slices, height, width = self.model[level].shape
        self.commands.dispatch(-(-width // 32), height, slices)


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("shape", SHAPES)
def test_an_image_holds_what_its_history_put_there(glsl, configuration, shape):
    gpu, settings = CONFIGURATIONS[configuration]
    with open_studio(glsl, gpu, settings=settings) as studio:
        History(studio, SHAPES[shape], seed=len(shape)).run(50)
