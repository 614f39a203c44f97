"""Descriptor heaps, immutable samplers and inline uniform blocks."""

import numpy as np
import pytest

import vkemu as vk
from tests.imaging import NEAREST, buffer_of, evaluate, evaluator, make_image, rows_of, sampled

Flag, Type = vk.DescriptorBindingFlag, vk.DescriptorType
HEAP = 100_000
BUFFERS = "layout(binding = 1) buffer Heap { float value; } heap[];", "r.x = heap[nonuniformEXT(int(a.x))].value"
TEXTURES = "layout(binding = 1) uniform sampler2D heap[];", "r = textureLod(heap[nonuniformEXT(int(a.x))], b.xy, 0)"


class Scene:
    """A shader, a set whose binding 1 is given, and a command buffer that is recorded once."""

    def __init__(self, device, glsl, shader, binding, *inputs, first=None, **options):
        self.rows = buffer_of(device, rows_of(*inputs))
        layout = device.create_descriptor_set_layout([vk.DescriptorBinding(0, Type.STORAGE_BUFFER), binding])
        module = device.create_shader_module(glsl("comp", evaluator(*shader)))
        pipeline = device.create_compute_pipeline(module, layout=device.create_pipeline_layout(set_layouts=[layout]))
        self.set = device.create_descriptor_set(
            layout, {0: self.rows} | ({} if first is None else {1: first}), **options
        )
        with device.create_command_buffer().record() as self.commands:
            self.commands.bind_pipeline(pipeline)
            self.commands.bind_descriptor_sets(self.set)
            self.commands.dispatch(1)
        self._count = len(inputs[0])

    def run(self):
        self.set.device.queue.submit(self.commands).wait()
        return self.rows.map(np.float32).reshape(-1, 4, 4)[: self._count, 3, 0].tolist()


def texture(device, value, **sampling):
    return sampled(make_image(device, (1, 1), np.float32([value] * 4)), **sampling)


def test_an_inferred_heap_of_distinct_buffers_is_indexed_by_each_lane(device, glsl):
    values = buffer_of(device, np.arange(4 * HEAP, dtype=np.float32))
    ranges, indices = [vk.BufferRange(values, 16 * at, 4) for at in range(HEAP)], np.arange(HEAP - 1, 0, -97)
    assert np.array_equal(evaluate(device, glsl, *BUFFERS, [ranges], indices)[:, 0], 4 * indices)


def test_lanes_sample_textures_of_different_formats_and_samplers(device, glsl):
    formats = [(vk.Format.R8_UNORM, np.uint8([0, 255])), (vk.Format.R16_SFLOAT, np.float16([2, 4]))]
    images = [make_image(device, (2, 1), texels, format=format) for format, texels in formats]
    kinds = [sampled(image, **sampling) for image in images for sampling in ({}, NEAREST)]
    indices = np.random.default_rng(0).integers(0, HEAP, 256)
    ours = evaluate(device, glsl, *TEXTURES, [kinds * (HEAP // 4)], indices, np.full((256, 2), 0.625))
    assert ours[:, 0] == pytest.approx(np.array([0.75, 1, 3.5, 4])[indices % 4])


def test_a_partly_bound_heap_is_written_after_binding(device, glsl):
    binding = vk.DescriptorBinding(1, Type.COMBINED_IMAGE_SAMPLER, HEAP, Flag.UPDATE_AFTER_BIND | Flag.PARTIALLY_BOUND)
    scene = Scene(device, glsl, TEXTURES, binding, [0, HEAP - 1, HEAP - 2])
    scene.set.write(1, texture(device, 1))
    scene.set.write(1, [texture(device, 2), texture(device, 3)], element=HEAP - 2)
    assert scene.run() == [1, 3, 2]
    scene.set.write(1, texture(device, 4))
    assert scene.run() == [4, 3, 2]


def test_an_entry_in_a_branch_that_no_lane_takes_is_not_used(device, glsl):
    shader = BUFFERS[0], "if (a.x > 0) r.x = heap[5].value; else r.x = heap[0].value"
    binding = vk.DescriptorBinding(1, Type.STORAGE_BUFFER, 8, Flag.PARTIALLY_BOUND)
    assert Scene(device, glsl, shader, binding, [0], first=buffer_of(device, np.float32([7]))).run() == [7]


@pytest.mark.parametrize("flags", [Flag.PARTIALLY_BOUND, Flag.PARTIALLY_BOUND | Flag.UPDATE_UNUSED_WHILE_PENDING])
def test_unused_entries_can_be_written_while_the_queue_runs(glsl, flags):
    shader = BUFFERS[0].replace("buffer", "volatile buffer"), "while (heap[0].value == 0) {} r.x = heap[0].value"
    with vk.Device(settings={"shader.instruction_budget": 1 << 40}) as device:
        gate, binding = buffer_of(device, np.float32([0])), vk.DescriptorBinding(1, Type.STORAGE_BUFFER, 2, flags)
        scene = Scene(device, glsl, shader, binding, [0], first=gate)
        fence = device.queue.submit(scene.commands)
        if Flag.UPDATE_UNUSED_WHILE_PENDING in flags:
            scene.set.write(1, gate, element=1)
        else:
            with pytest.raises(vk.ValidationError, match="the queue is using it"):
                scene.set.write(1, gate, element=1)
        gate.write(np.float32([3]))
        assert fence.wait() and scene.run() == [3]


@pytest.mark.parametrize("index", [2, 3, 1000, -1], ids=["unwritten", "past the count", "past the layout", "negative"])
@pytest.mark.parametrize("kind", [Type.STORAGE_BUFFER, Type.COMBINED_IMAGE_SAMPLER])
def test_using_an_entry_that_is_not_there_loses_the_device(device, glsl, kind, index):
    is_buffer = kind is Type.STORAGE_BUFFER
    entry, shader = (buffer_of(device, np.float32([5])), BUFFERS) if is_buffer else (texture(device, 5), TEXTURES)
    binding = vk.DescriptorBinding(1, kind, 100, Flag.PARTIALLY_BOUND | Flag.VARIABLE_DESCRIPTOR_COUNT)
    scene = Scene(device, glsl, shader, binding, [0, 1], first=[entry, entry], variable_count=3)
    assert scene.run() == [5, 5]
    scene.rows.write(np.float32([index]))
    with pytest.raises(vk.DeviceLostError, match="illegal descriptor"):
        scene.run()


def test_without_flags_every_entry_must_be_written_before_binding(device, glsl):
    binding, entry = vk.DescriptorBinding(1, Type.STORAGE_BUFFER, 2), buffer_of(device, np.float32([5]))
    with pytest.raises(vk.ValidationError, match=r"element 1 of binding 1 .* has not been written"):
        Scene(device, glsl, BUFFERS, binding, [0], first=entry)
    scene = Scene(device, glsl, BUFFERS, binding, [1], first=[entry, entry])
    assert scene.run() == [5]
    scene.set.write(1, entry)
    with pytest.raises(vk.ValidationError, match="was written after"):
        scene.run()


def test_immutable_samplers_come_from_the_layout(device, glsl):
    view = device.create_image_view(make_image(device, (2, 1), np.float32([2, 4]), format=vk.Format.R32_SFLOAT))
    samplers = [device.create_sampler(), device.create_sampler(**NEAREST)]
    binding = vk.DescriptorBinding(1, Type.COMBINED_IMAGE_SAMPLER, 2, immutable_samplers=samplers)
    scene = Scene(device, glsl, TEXTURES, binding, [0, 1], [0.625] * 2, first=[view, (view, samplers[0])])
    assert scene.run() == [3.5, 4]


def test_an_inline_uniform_block_lives_in_the_set(device, glsl):
    shader = "layout(binding = 1) uniform Block { vec4 values[4]; };", "r = values[int(a.x)]"
    binding = vk.DescriptorBinding(1, Type.INLINE_UNIFORM_BLOCK, 48, Flag.UPDATE_AFTER_BIND)
    scene = Scene(device, glsl, shader, binding, range(4), first=np.arange(1, 13, dtype=np.float32))
    scene.set.write(1, np.float32([20]), element=16)
    assert scene.run() == [1, 20, 9, 0]
