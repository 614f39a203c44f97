"""The API's objects and commands, and the errors that misuse gets."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest

import vkemu as vk
from tests.drawing import FLOATS, PASS_THROUGH, fragment, shade
from vkemu import rhi
from vkemu.shaders import spirv

Layout, Usage = vk.ImageLayout, vk.BufferUsage
RGBA = vk.Format.R8G8B8A8_UNORM
COPYABLE = Usage.TRANSFER_SRC | Usage.TRANSFER_DST
WHOLE_SCREEN = np.float32([(-1, -1, 0.5, 1), (3, -1, 0.5, 1), (-1, 3, 0.5, 1)])


def submit(device, record):
    with device.create_command_buffer(label="commands").record() as commands:
        record(commands)
    device.queue.submit(commands).wait()


def read(image, dtype=np.uint8, level=0):
    width, height = (max(side >> level, 1) for side in image.size)
    buffer = image.device.create_buffer(size=width * height * 16, usage=COPYABLE)
    submit(image.device, lambda commands: commands.copy_image_to_buffer(image, buffer, mip_level=level))
    return buffer.map(dtype)[: width * height * 4].reshape(height, width, 4)


def make_scene(device, glsl, formats=(RGBA,), shader=None, **state):
    """Attachments of 20x12 that rest in GENERAL, and a pipeline that draws a white triangle over all of them."""
    scene = SimpleNamespace(device=device, images=[])
    for format in formats:
        role = vk.ImageUsage.DEPTH_STENCIL_ATTACHMENT if format.name[0] == "D" else vk.ImageUsage.COLOR_ATTACHMENT
        usage = role | vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.SAMPLED
        scene.images.append(device.create_image(size=(20, 12), format=format, usage=usage, label="canvas"))
    scene.views = [device.create_image_view(image) for image in scene.images]

    def framebuffer(**operations):
        attachments = [vk.Attachment(format, final_layout=Layout.GENERAL, **operations) for format in formats]
        return device.create_framebuffer(device.create_render_pass(attachments), scene.views)

    scene.clearing = framebuffer()
    scene.keeping = framebuffer(initial_layout=Layout.GENERAL)
    scene.loading = framebuffer(load_op=vk.AttachmentLoadOp.LOAD, initial_layout=Layout.GENERAL)
    scene.pipeline = device.create_graphics_pipeline(
        vertex=device.create_shader_module(glsl("vert", PASS_THROUGH)),
        fragment=None if shader == "" else device.create_shader_module(glsl("frag", shader or fragment(""))),
        render_pass=scene.clearing.render_pass,
        vertex_bindings=[vk.VertexBinding(32, [vk.VertexAttribute(at, FLOATS, 16 * at) for at in (0, 1)])],
        **state,
    )
    scene.vertices = device.create_buffer(
        data=np.hstack([WHOLE_SCREEN, np.ones((3, 4), np.float32)]), usage=Usage.VERTEX_BUFFER, label="corners"
    )

    def draw(commands, record=lambda commands: commands.draw(3), framebuffer=scene.clearing, **options):
        with commands.render_pass(framebuffer, **options):
            commands.bind_pipeline(scene.pipeline)
            commands.bind_vertex_buffers(scene.vertices)
            record(commands)

    scene.draw = draw
    return scene


@pytest.fixture
def scene(device, glsl):
    return make_scene(device, glsl)


def test_a_command_buffer_can_be_resubmitted_and_sees_new_data(device, scene):
    with device.create_command_buffer().record() as commands:
        scene.draw(commands)
    fence = device.create_fence()
    for red in (0.2, 0.6):
        scene.vertices.map(np.float32).reshape(3, 8)[:, 4] = red
        assert not fence.is_signaled
        assert device.queue.submit(commands, fence=fence).wait() and fence.is_signaled
        fence.reset()
        assert (read(scene.images[0]) == (round(red * 255), 255, 255, 255)).all()


def test_load_keeps_and_clear_stays_in_its_area(device, scene):
    def record(commands):
        scene.draw(commands, lambda commands: None, clear_values=[(1, 0, 0, 1)])
        scene.draw(commands, lambda commands: None, scene.keeping, clear_values=[(0, 1, 0, 1)], area=(3, 1, 14, 10))
        scene.draw(commands, framebuffer=scene.loading, area=(8, 8, 8, 4))

    submit(device, record)
    expected = np.full((12, 20, 4), (255, 0, 0, 255))
    expected[1:11, 3:17], expected[8:, 8:16] = (0, 255, 0, 255), 255
    assert np.array_equal(read(scene.images[0]), expected)


@pytest.mark.parametrize("flip", [False, True])
def test_draws_stay_inside_the_viewport_and_the_scissor(device, scene, flip):
    def record(commands):
        commands.set_viewport(2, 9 if flip else 3, 10, -6 if flip else 6)
        commands.set_scissor(5, 0, 100, 8)
        commands.draw(3)

    submit(device, lambda commands: scene.draw(commands, record))
    expected = np.zeros((12, 20, 4))
    expected[3:8, 5:12] = 255
    assert np.array_equal(read(scene.images[0]), expected)


def test_indexed_and_instanced_draws_number_their_vertices(device, renderer, glsl):
    vertex = """
    layout(location = 0) out vec4 varying_value;
    void main() {
        vec2 corner = vec2(gl_VertexIndex % 3 == 1, gl_VertexIndex % 3 == 2) * 1.5;
        gl_Position = vec4((corner + vec2(gl_VertexIndex / 3, gl_InstanceIndex)) / 2.0 - 1.0, 0.0, 1.0);
        varying_value = vec4(gl_VertexIndex, gl_InstanceIndex, 1, 1);
    }"""
    target = renderer.target((4, 4), format=FLOATS)
    frame = renderer.render_pass(target, clear=(0, 0, 0, 0))
    frame.draw(renderer.program(glsl("vert", vertex), glsl("frag", fragment("", "flat"))), count=0)
    indices = device.create_buffer(data=np.uint16([9, 9, 9, 13, 14, 15, 19, 20, 21]), usage=Usage.INDEX_BUFFER)
    frame.commands.bind_index_buffer(indices, index_type=vk.IndexType.UINT16, offset=2)
    frame.commands.draw_indexed(6, first_index=2, vertex_offset=-10, instance_count=2, first_instance=1)
    frame.submit()
    picture = target.read()
    assert {(x, y): tuple(picture[y, x, :2]) for y, x in np.argwhere(picture[..., 3])} == {
        (x, y): (3 * x, y) for x in (1, 3) for y in (1, 2)
    }


def test_several_colour_targets_and_a_sixteen_bit_depth_buffer(device, glsl):
    shader = fragment("second = color * 7.0;", declarations="layout(location = 1) out vec4 second;")
    scene = make_scene(
        device,
        glsl,
        (RGBA, vk.Format.D16_UNORM, FLOATS),
        shader,
        depth_test=vk.DepthTest(compare_op=vk.CompareOp.GREATER),
    )
    submit(device, lambda commands: scene.draw(commands, clear_values=[None, 0.25]))
    assert (read(scene.images[0]) == 255).all() and (read(scene.images[2], np.float32) == 7).all()
    assert (read(scene.images[1], np.uint16).reshape(-1)[:240] == 32768).all()


def test_a_pipeline_without_a_fragment_shader_writes_depth(device, glsl):
    scene = make_scene(device, glsl, (vk.Format.D32_SFLOAT,), "", depth_test=vk.DepthTest())
    submit(
        device,
        lambda commands: scene.draw(commands, lambda c: (c.set_viewport(0, 0, 20, 12, min_depth=0.5), c.draw(3))),
    )
    assert (read(scene.images[0], np.float32).reshape(-1)[:240] == 0.75).all()


def test_descriptor_arrays_separate_samplers_sets_and_specialisation(device, renderer, glsl):
    source = """
    #extension GL_EXT_nonuniform_qualifier : require
    layout(constant_id = 4) const float GAIN = 1.0;
    layout(set = 0, binding = 3) uniform texture2D pictures[3];
    layout(set = 1, binding = 0) uniform sampler filtering;
    layout(set = 1, binding = 1) uniform Offset { vec4 value; } offsets[2];
    layout(location = 0) out vec4 o;
    void main() {
        int x = int(gl_FragCoord.x);
        o = texture(sampler2D(pictures[nonuniformEXT(x % 3)], filtering), vec2(0.5)) * GAIN;
        o += offsets[nonuniformEXT(x & 1)].value;
    }"""
    pipeline = device.create_graphics_pipeline(
        vertex=device.create_shader_module(spirv("screen.vert")),
        fragment=vk.EntryPoint(device.create_shader_module(glsl("frag", source)), specialization={4: 10.0}),
        render_pass=device.create_render_pass([vk.Attachment(FLOATS)]),
    )
    first, second = (device.create_descriptor_set(layout) for layout in pipeline.layout.set_layouts)
    numbers = renderer.buffer(np.float32([100, 200]).repeat(4))
    second.write(0, device.create_sampler())
    for element in range(3):
        first.write(
            3, renderer.texture(np.full((2, 2, 4), element + 1, np.float32), format=FLOATS).view, element=element
        )
        second.write(1, vk.BufferRange(numbers, element % 2 * 16, 16), element=element % 2)
    target = renderer.target((6, 2), format=FLOATS)
    frame = renderer.render_pass(target)
    frame.commands.bind_pipeline(pipeline)
    frame.commands.bind_descriptor_sets(first, second)
    frame.commands.draw(3)
    frame.submit()
    assert target.read()[1, :, 0].tolist() == [110, 220, 130, 210, 120, 230]


def test_a_view_can_start_at_a_smaller_level(device, renderer):
    texture = renderer.texture(np.random.default_rng(0).integers(0, 255, (24, 40, 4), np.uint8))
    texture.view = device.create_image_view(texture.image, base_mip_level=2, level_count=1)
    sampled = shade(renderer, spirv("copy.frag"), (10, 6), RGBA, {0: texture})
    submit(
        device,
        lambda c: c.pipeline_barrier(
            vk.ImageBarrier(texture.image, old_layout=Layout.SHADER_READ_ONLY_OPTIMAL, new_layout=Layout.GENERAL)
        ),
    )
    assert np.array_equal(sampled, read(texture.image, level=2))


def test_copies_of_regions_leave_the_rest_alone(device):
    random, expected = np.random.default_rng(0), np.zeros((40, 300, 4), np.uint8)
    image = device.create_image(
        size=(300, 40), format=RGBA, usage=vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.TRANSFER_DST
    )
    submit(
        device,
        lambda c: c.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL)),
    )
    for x, y, width, height in [(0, 0, 300, 40), (3, 5, 290, 9), (255, 39, 2, 1), (17, 7, 1, 30)]:
        rows = random.integers(0, 255, (height, width + 3, 4), np.uint8)
        staging = device.create_buffer(data=bytes(8) + rows.tobytes(), usage=COPYABLE)
        with device.create_command_buffer().record() as commands:
            commands.copy_buffer_to_image(
                staging, image, region=(x, y, width, height), buffer_offset=8, row_length=width + 3
            )
        device.queue.submit(commands)
        expected[y : y + height, x : x + width] = rows[:, :width]
    assert np.array_equal(read(image), expected)


def test_buffers_can_share_one_allocation(device):
    kind = device.find_memory_type(vk.MemoryProperty.DEVICE_LOCAL | vk.MemoryProperty.HOST_VISIBLE)
    assert device.memory_heaps[device.memory_types[kind].heap_index] == (8192 << 20, vk.MemoryHeapFlag.DEVICE_LOCAL)
    memory = device.allocate_memory(size=400_000, memory_type=kind)
    low, high = (device.create_buffer(size=200_000, usage=COPYABLE, memory=None) for _ in range(2))
    low.bind_memory(memory)
    high.bind_memory(memory, 200_000)
    low.write(np.arange(50_000, dtype=np.uint32))
    submit(device, lambda commands: commands.copy_buffer(low, high, src_offset=40))
    assert np.array_equal(memory.map().view(np.uint32)[50_000:99_990], np.arange(10, 50_000))


def test_a_mapped_array_outlives_its_buffer_and_its_device():
    with vk.Device() as device:
        mapped = device.create_buffer(data=b"kept", usage=COPYABLE).map()
        gc.collect()
        device.create_buffer(data=b"lost", usage=COPYABLE)
    del device
    gc.collect()
    assert mapped.tobytes() == b"kept"


def test_more_draws_than_a_batch_holds_keep_their_order(renderer, glsl):
    source = """
    layout(push_constant) uniform Push { vec4 value; };
    layout(location = 0) out vec4 o;
    void main() { o = value; }"""
    blend = vk.Blend(src_color=vk.BlendFactor.ONE, dst_color=vk.BlendFactor.SRC_ALPHA)
    program, target = (
        renderer.program(spirv("screen.vert"), glsl("frag", source), blend=blend),
        renderer.target((2, 2), format=FLOATS),
    )
    frame, expected = renderer.render_pass(target), 0
    for index in range(4500):
        frame.draw(program, count=3, push=np.float32([index % 7, 0, 0, -1 if index % 3 else 1]))
        expected = index % 7 + expected * (-1 if index % 3 else 1)
    frame.submit()
    assert (target.read()[..., 0] == expected).all()


def _in_pass(record):
    return lambda s: submit(s.device, lambda commands: s.draw(commands, lambda c: record(s, c)))


def _recorded(record):
    return lambda s: submit(s.device, lambda commands: record(s, commands))


def _buffer(s, size=64, usage=COPYABLE, **options):
    return s.device.create_buffer(size=size, usage=usage, label="scratch", **options)


def _destroy_after_recording(s):
    submit(s.device, lambda commands: (s.draw(commands), s.vertices.destroy()))


def _sample_own_target(s):
    rhi_target = rhi.Renderer(s.device).target((4, 4), label="mirror")
    frame = rhi.Renderer(s.device).render_pass(rhi_target)
    frame.draw(
        rhi.Renderer(s.device).program(spirv("screen.vert"), spirv("copy.frag")), count=3, bindings={0: rhi_target}
    )
    frame.submit()


MISTAKES = {
    r"create_buffer: size must be .* not 0": lambda s: _buffer(s, 0),
    r"expected a BufferUsage, not ImageUsage.SAMPLED": lambda s: _buffer(s, usage=vk.ImageUsage.SAMPLED),
    r"data must be bytes": lambda s: s.device.create_buffer(data=[1, 2], usage=COPYABLE),
    r"'scratch' is not host-visible": lambda s: _buffer(s, memory=vk.MemoryProperty.DEVICE_LOCAL).map(),
    r"'scratch' has no memory": _recorded(lambda s, c: c.copy_buffer(_buffer(s, memory=None), _buffer(s))),
    r"copy_buffer: bytes 0..64 overrun Buffer 'scratch' \(16 bytes\)": _recorded(
        lambda s, c: c.copy_buffer(_buffer(s), _buffer(s, 16))
    ),
    r"'corners' was created without BufferUsage.TRANSFER_SRC": _recorded(
        lambda s, c: c.copy_buffer(s.vertices, _buffer(s, 99))
    ),
    r"mip_levels must be .* 1 to 3": lambda s: s.device.create_image(
        size=(4, 4), format=RGBA, usage=vk.ImageUsage.SAMPLED, mip_levels=4
    ),
    r"draw: this must be inside a render pass": _recorded(lambda s, c: c.draw(3)),
    r"copy_buffer: this must be outside a render pass": _in_pass(lambda s, c: c.copy_buffer(_buffer(s), _buffer(s))),
    r"no index buffer is bound": _in_pass(lambda s, c: c.draw_indexed(3)),
    r"indices 0..17 overrun": _in_pass(
        lambda s, c: (c.bind_index_buffer(_buffer(s, usage=Usage.INDEX_BUFFER)), c.draw_indexed(17))
    ),
    r"draw: .* not -1": _in_pass(lambda s, c: c.draw(-1)),
    r"push_constants: bytes 0..3": _recorded(lambda s, c: c.push_constants(b"abc")),
    r"a clear value must be four numbers": _recorded(lambda s, c: s.draw(c, clear_values=[(1, 0, 0)])),
    r"rectangle \(0, 0, 21, 1\) is empty or leaves": _recorded(lambda s, c: s.draw(c, area=(0, 0, 21, 1))),
    r"'canvas' in ImageLayout.TRANSFER_SRC_OPTIMAL, but it will be in ImageLayout.UNDEFINED": lambda s: read(
        s.images[0]
    ),
    r"'mirror' in ImageLayout.SHADER_READ_ONLY_OPTIMAL": _sample_own_target,
    r"binding 0 .* has not been written": lambda s: shade(rhi.Renderer(s.device), spirv("copy.frag")),
    r"reads location 0, which no attribute feeds": lambda s: s.device.create_graphics_pipeline(
        vertex=s.device.create_shader_module(spirv("shadow.vert")), render_pass=s.clearing.render_pass
    ),
    r"uses Buffer 'corners', which has been destroyed": _destroy_after_recording,
    r"submit: .* has not begun": lambda s: s.device.queue.submit(s.device.create_command_buffer()),
    r"depth_test must be a DepthTest, not True": lambda s: s.device.create_graphics_pipeline(
        vertex=None, render_pass=s.clearing.render_pass, depth_test=True
    ),
    r"attachments must be a list of Attachment": lambda s: s.device.create_render_pass([RGBA]),
    r"views must be a list of ImageView": lambda s: s.device.create_framebuffer(s.clearing.render_pass, s.views[0]),
    r"would never return": lambda s: s.device.create_fence().wait(),
    r"belongs to another device": lambda s: vk.Device().create_image_view(s.images[0]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_leaves_the_device_usable(scene, message):
    with pytest.raises(vk.ValidationError, match=message):
        MISTAKES[message](scene)
    scene.vertices = scene.device.create_buffer(data=np.hstack([WHOLE_SCREEN, WHOLE_SCREEN]), usage=Usage.VERTEX_BUFFER)
    submit(scene.device, scene.draw)
    assert (read(scene.images[0])[..., 3] == 255).all()


@pytest.mark.parametrize("message", MISTAKES)
def test_without_validation_a_mistake_is_at_worst_an_error(glsl, message):
    with vk.Device(validate=False) as device:
        try:
            MISTAKES[message](make_scene(device, glsl))
            device.queue.wait_idle()
        except vk.Error as error:
            assert str(error)


def test_valid_things_that_are_missing_are_named(device):
    with pytest.raises(vk.UnsupportedError, match="R64_SFLOAT"):
        device.create_image(size=(4, 4), format=vk.Format.R64_SFLOAT, usage=vk.ImageUsage.SAMPLED)
