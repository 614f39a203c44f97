"""Variable-rate shading, against the specification in NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vkemu as vk
from tests.coarse_reference import SHADER, SUPPORTED, Op, Reference, combined
from tests.drawing import ADD, FLOATS
from tests.labs import findings_of
from tests.studio import (
    HEIGHT,
    PROFILES,
    RECTANGLE,
    WHOLE,
    WIDTH,
    Layout,
    Load,
    Studio,
    attachment,
    open_studio,
    paint,
    painter,
)
from vkemu.api import capabilities
from vkemu.hw.spec import packets
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.state import Surface

Stage, Access, Usage, R8 = vk.PipelineStage, vk.Access, vk.ImageUsage, vk.Format.R8_UINT
RATES, DYNAMIC = Layout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL, [vk.DynamicState.FRAGMENT_SHADING_RATE]
RATE_READ = {
    "dst_stage": Stage.FRAGMENT_SHADING_RATE_ATTACHMENT,
    "dst_access": Access.FRAGMENT_SHADING_RATE_ATTACHMENT_READ,
}
ATTACHED = vk.ShadingRate(combiner_ops=(Op.KEEP, Op.REPLACE))
SIZE = 83, 70  # Four regions, and no whole number of fragments.
VERTEX = """
layout(location = 0) in vec4 position;
layout(location = 1) in float given;
layout(location = 0) out vec4 value;
layout(location = 1) out float inside;
void main() { gl_Position = position; value = vec4(given); inside = given; }"""
EXTENSION = "#extension GL_EXT_fragment_shading_rate : require\n"
SHOW_RATE = EXTENSION + painter("color = vec4(gl_ShadingRateEXT);")


def upload(commands, view, texels, **masks):
    image, texels = view.image, np.array(texels, np.uint8)
    buffer = view.device.create_buffer(data=texels, usage=vk.BufferUsage.TRANSFER_SRC)
    commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL))
    commands.copy_buffer_to_image(buffer, image)
    commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.GENERAL, **{"new_layout": RATES} | masks))


def rate_view(device, texels, usage=Usage.TRANSFER_DST, **masks):
    layers, height, width = np.array(texels, ndmin=3).shape
    usage |= Usage.FRAGMENT_SHADING_RATE_ATTACHMENT
    image = device.create_image(size=(width, height), format=R8, usage=usage, array_layers=layers, label="rates")
    with device.create_command_buffer().record() as commands:
        upload(commands, view := device.create_image_view(image), texels, **RATE_READ | masks)
    device.queue.submit(commands).wait()
    return view


def rate_lines(studio):
    return [each.detail for each in studio.device._driver.tracer.events if each.name == "rate"]


def by_pixel(texels, side, size=(WIDTH, HEIGHT)):
    return np.repeat(np.repeat(texels, side, -1), side, -2)[..., : size[1], : size[0]]


def rated_framebuffer(studio, rates, side=8, layers=1, array_layers=1, **subpass):
    render_pass = studio.device.create_render_pass(
        [attachment(), vk.Attachment(R8, load_op=Load.LOAD)],
        subpasses=[vk.Subpass(colors=[0], shading_rate=1, shading_rate_texel_size=(side, side), **subpass)],
    )
    return studio.device.create_framebuffer(render_pass, [studio.view(array_layers=array_layers), rates], layers=layers)


def random_draws(random):
    """Large and small triangles, at every rate that can be asked for and with every combiner."""
    sizes = list(itertools.product((1, 2, 4), repeat=2))
    for size, op in [*zip(sizes, [Op.KEEP] * 9, strict=True), *zip(sizes[::-1], [*Op][1:] * 2, strict=False)]:
        reach = random.choice([3, 3, 10, 35], (6, 1, 1))
        places = np.round(256 * (random.uniform(0, SIZE, (6, 1, 2)) + reach * random.uniform(-1, 1, (6, 3, 2)))) / 256
        # A w that is too steep would have a horizon within reach of a helper lane.
        w = 1 / (1 + places @ random.uniform(-0.003, 0.003, 2))
        yield np.dstack([places, random.uniform(0.1, 0.9, (6, 3)), w, random.uniform(0, 1, (6, 3))]), size, op


def render(device, glsl, draws, texels, side, samples, is_late):
    """Gives the two colours side by side, the samples that passed, and the counters."""
    create, depth = device.create_shader_module, vk.Format.D32_SFLOAT
    pipeline = device.create_graphics_pipeline(
        vertex=create(glsl("vert", VERTEX)),
        fragment=vk.EntryPoint(create(glsl("frag", SHADER)), specialization={0: is_late}),
        vertex_bindings=[
            vk.VertexBinding(20, [vk.VertexAttribute(0, FLOATS), vk.VertexAttribute(1, vk.Format.R32_SFLOAT, 16)])
        ],
        rendering=vk.RenderingFormats(colors=[FLOATS] * 2, depth=depth, samples=samples),
        depth_test=vk.DepthTest(),
        dynamic_state=DYNAMIC,
    )
    x, y, z, w, value = np.concatenate([each[0] for each in draws]).reshape(-1, 5).T
    vertices = np.column_stack([(2 * x / SIZE[0] - 1) * w, (2 * y / SIZE[1] - 1) * w, z * w, w, value])
    rates, query = rate_view(device, texels), device.create_query_pool(vk.QueryType.OCCLUSION, 1)
    results = device.create_buffer(size=2 * 16 * SIZE[0] * SIZE[1], usage=vk.BufferUsage.TRANSFER_DST)
    with device.create_command_buffer().record() as commands:

        def view(format, usage, samples):
            image = device.create_image(size=SIZE, format=format, usage=usage | Usage.TRANSFER_SRC, samples=samples)
            commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL))
            return device.create_image_view(image)

        finals, general = [view(FLOATS, Usage.COLOR_ATTACHMENT, 1) for _ in range(2)], {"layout": Layout.GENERAL}
        colors = [
            vk.RenderingAttachment(each, **general)
            if samples == 1
            else vk.RenderingAttachment(
                view(FLOATS, Usage.COLOR_ATTACHMENT, samples),
                resolve_view=each,
                resolve_layout=Layout.GENERAL,
                **general,
            )
            for each in finals
        ]
        tested = vk.RenderingAttachment(view(depth, Usage.DEPTH_STENCIL_ATTACHMENT, samples), **general)
        commands.reset_query_pool(query)
        with commands.rendering(colors=colors, depth=tested, shading_rate=vk.ShadingRateAttachment(rates, (side,) * 2)):
            commands.bind_pipeline(pipeline)
            commands.bind_vertex_buffers(
                device.create_buffer(data=np.float32(vertices), usage=vk.BufferUsage.VERTEX_BUFFER)
            )
            commands.begin_query(query, 0)
            for index, (_, size, op) in enumerate(draws):
                commands.set_fragment_shading_rate(size, combiner_ops=(Op.KEEP, op))
                commands.draw(18, first_vertex=18 * index)
            commands.end_query(query, 0)
        commands.pipeline_barrier(vk.MemoryBarrier())
        for index, each in enumerate(finals):
            commands.copy_image_to_buffer(each.image, results, buffer_offset=index * results.size // 2)
        commands.pipeline_barrier(vk.MemoryBarrier(dst_stage=Stage.HOST, dst_access=Access.HOST_READ))
    device.queue.submit(commands).wait()
    found = np.dstack(results.map(np.float32).reshape(2, *SIZE[::-1], 4))
    return found, int(np.ravel(query.get_results())[0]), device.counters()


@pytest.mark.parametrize(("side", "samples", "is_late"), [(8, 1, False), (16, 1, True), (32, 4, False)])
def test_random_triangles_match_numpy_and_have_the_same_bits_everywhere(glsl, side, samples, is_late):
    random = np.random.default_rng(side)
    draws, texels = list(random_draws(random)), random.integers(0, 256, (-(-SIZE[1] // side), -(-SIZE[0] // side)))
    reference, pictures = Reference(by_pixel(texels, side, SIZE), samples, is_late), []
    for each in draws:
        reference.draw(*each)
    for gpu, timed in itertools.product(PROFILES, (False, True)):
        with vk.Device(gpu=gpu, timed=timed, hazards="raise") as device:
            picture, passed, counters = render(device, glsl, draws, texels, side, samples, is_late)
        pictures.append(picture)
        assert passed == reference.passed
        if gpu == "mobile" and not is_late:
            assert counters["raster.fragments_shaded"] < reference.invocations and counters["tile.hidden_samples"]
        elif not is_late:
            assert counters["raster.fragments_shaded"] == reference.invocations
    assert_allclose(pictures[0], reference.colors.mean(2), rtol=2e-3, atol=2e-3)
    assert_array_equal(pictures, [pictures[0]] * len(pictures))


@pytest.mark.parametrize("size", SUPPORTED)
def test_a_fragment_is_one_lane_and_its_pixels_blend_one_by_one(studio, size):
    framebuffer = studio.framebuffer()
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, blend=ADD, dynamic_state=DYNAMIC)) as commands:
        commands.set_fragment_shading_rate((1, 1))
        paint(commands, (3, 3, 5, 7), 1)
        commands.set_fragment_shading_rate(size)
        paint(commands, (0, 0, 2 * WIDTH, 2 * HEIGHT), 2)  # Only its first triangle is in sight.
    expected = np.full((HEIGHT, WIDTH), 2)
    expected[3:10, 3:8] = 3
    assert_array_equal(studio.read(framebuffer.views[0]), expected)
    counters, fragments = studio.device.counters(), WIDTH // size[0] * (HEIGHT // size[1])
    assert counters["raster.fragments_shaded"] == 35 + fragments
    assert counters["backend.pixels_written"] == 35 + WIDTH * HEIGHT
    assert counters["shader.waves"] <= fragments / 32 + 12


@pytest.mark.parametrize(
    ("body", "state", "rate", "reason"),
    [
        ("", {}, 9, "4x2 pixels"),
        ("", {"min_sample_shading": 0.5}, 0, None),
        ("color.x += gl_SampleID;", {}, 0, "1x1: the shader runs for each sample"),
        ("color.x += gl_SampleMaskIn[0] - 1;", {}, 0, "1x1: the shader reads or writes its sample mask"),
        ("gl_SampleMask[0] = 1;", {}, 0, "1x1: the shader reads or writes its sample mask"),
    ],
)
def test_what_forces_single_pixels(glsl, body, state, rate, reason):
    with open_studio(glsl) as studio:
        framebuffer, shader = studio.framebuffer(), SHOW_RATE.replace("RateEXT);", f"RateEXT); {body}")
        pipeline = studio.pipeline(framebuffer, shader, shading_rate=vk.ShadingRate((4, 2)), **state)
        with studio.drawing(framebuffer, pipeline, clear_values=[[-1] * 4]) as commands:
            paint(commands)
        assert_array_equal(studio.read(framebuffer.views[0]), rate)
        assert rate_lines(studio) == [reason] * bool(reason)


def test_an_exported_depth_serves_the_whole_fragment_and_is_tested_in_each_pixel(studio):
    framebuffer = studio.framebuffer(attachment(), attachment(vk.Format.D32_SFLOAT))
    shader = painter("color = given; gl_FragDepth = gl_FragCoord.x / 64;")
    pipeline = studio.pipeline(framebuffer, shader, depth_test=vk.DepthTest(), shading_rate=vk.ShadingRate((4, 4)))
    with studio.drawing(framebuffer, pipeline) as commands:
        commands.clear_attachments(depth=0, region=(5, 0, 1, HEIGHT))
        paint(commands)
    is_drawn = np.broadcast_to(np.arange(WIDTH) != 5, (HEIGHT, WIDTH))
    assert_array_equal(studio.read(framebuffer.views[0]), is_drawn)
    assert_array_equal(studio.read(framebuffer.views[1]), is_drawn * (np.arange(WIDTH) // 4 * 4 + 2) / 64)


@pytest.mark.parametrize("rate_layers", [1, 3])
def test_each_view_has_its_layer_of_rates_or_the_only_one(studio, rate_layers):
    texels = np.random.default_rng(0).choice([0, 1, 4, 5, 6, 9, 10], (rate_layers, 3, 3))
    framebuffer = rated_framebuffer(studio, rate_view(studio.device, texels), 16, array_layers=3, view_mask=0b111)
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, SHOW_RATE, shading_rate=ATTACHED)) as commands:
        paint(commands)
    assert_array_equal(studio.read(framebuffer.views[0]), np.broadcast_to(by_pixel(texels, 16), (3, HEIGHT, WIDTH)))


def test_each_layer_has_its_own_rates(studio):
    texels = np.random.default_rng(1).choice([0, 1, 4, 5, 6, 9, 10], (2, 5, 5))
    framebuffer = rated_framebuffer(studio, rate_view(studio.device, texels), layers=2, array_layers=2)
    layered = RECTANGLE.replace("GL_EXT_multiview", "GL_ARB_shader_viewport_layer_array")
    layered = layered.replace("+ gl_ViewIndex;", "; gl_Layer = int(value.x);")
    pipeline = studio.pipeline(framebuffer, SHOW_RATE, layered, shading_rate=ATTACHED)
    with studio.drawing(framebuffer, pipeline) as commands:
        paint(commands, value=1)
        paint(commands, value=0)
    assert_array_equal(studio.read(framebuffer.views[0]), by_pixel(texels, 8))
    assert (
        rate_lines(studio)
        == ["1x1 or 1x2 or 2x1 or 2x2 or 2x4 or 4x2 or 4x4 pixels, by the attachment for each 8x8"] * 2
    )


def test_no_rate_leaks_to_another_pipeline_command_buffer_or_subpass(studio):
    device, rates = studio.device, rate_view(studio.device, np.full((5, 5), 10))
    subpasses = [vk.Subpass(colors=[0], shading_rate=1), vk.Subpass(colors=[0])]
    render_pass = device.create_render_pass(
        [attachment(), vk.Attachment(R8, load_op=Load.LOAD)],
        subpasses=subpasses,
        dependencies=[vk.SubpassDependency(0, 1, by_region=True)],
    )
    framebuffer = device.create_framebuffer(render_pass, [studio.view(), rates])
    plain, attached = (studio.pipeline(framebuffer, SHOW_RATE, shading_rate=each) for each in (None, ATTACHED))

    def column(commands, pipeline, x):
        commands.bind_pipeline(pipeline)
        paint(commands, (x, 0, 4, HEIGHT))

    def secondary(pipeline, x):
        with device.create_command_buffer(secondary=True).record(render_pass=render_pass) as commands:
            column(commands, pipeline, x)
        return commands

    with studio.drawing(framebuffer, clear_values=[[-1] * 4]) as commands:
        column(commands, attached, 0)
        commands.execute_commands(secondary(plain, 4), secondary(attached, 8))
        column(commands, plain, 12)
        column(commands, attached, 16)
        commands.next_subpass()
        column(commands, studio.pipeline(framebuffer, SHOW_RATE, shading_rate=ATTACHED, subpass=1), 20)
    assert_array_equal(studio.read(framebuffer.views[0])[9, :28:4], [10, 0, 10, 0, 10, 0, -1])


def test_the_level_of_detail_grows_with_the_fragment(glsl):
    with open_studio(glsl) as studio:
        device, framebuffer = studio.device, studio.framebuffer()
        image = device.create_image(size=(64, 64), format=FLOATS, usage=Usage.SAMPLED, mip_levels=7)
        body = "color = textureQueryLod(map, gl_FragCoord.xy / 32).yyyy;"
        shader = painter(body, "layout(binding = 0) uniform sampler2D map;")
        pipeline = studio.pipeline(framebuffer, shader, dynamic_state=DYNAMIC)
        with studio.commands() as commands:
            readable = Layout.SHADER_READ_ONLY_OPTIMAL
            commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=readable))
            with commands.render_pass(framebuffer):
                studio.bind(commands, pipeline, (device.create_image_view(image), device.create_sampler()))
                for index, side in enumerate((1, 2, 4)):
                    commands.set_fragment_shading_rate((side, side))
                    paint(commands, (8 * index, 0, 8, 8))
        assert_allclose(studio.read(framebuffer.views[0])[0, :24:8], [1, 2, 3], atol=0.01)


def test_a_plain_draw_has_no_packet_about_rates(studio):
    framebuffer = studio.framebuffer()
    with studio.drawing(framebuffer, studio.pipeline(framebuffer)) as commands:
        paint(commands)
    assert studio.packets("SetShadingRate", "SetRateAttachment", "Draw") == ["Draw"]


@pytest.mark.parametrize("gpu", PROFILES)
def test_rates_that_a_pass_drew_are_expanded_and_flushed(glsl, gpu):
    with open_studio(glsl, gpu, timed=True, hazards="raise") as studio:
        rates = rate_view(studio.device, np.zeros((5, 5)), Usage.TRANSFER_DST | Usage.COLOR_ATTACHMENT)
        framebuffer = rated_framebuffer(studio, rates)
        after = vk.SubpassDependency(0, None, src_access=Access.COLOR_ATTACHMENT_WRITE, **RATE_READ)
        clearing = studio.device.create_render_pass([vk.Attachment(R8, final_layout=RATES)], dependencies=[after])
        with studio.commands() as commands:
            commands.pipeline_barrier(vk.MemoryBarrier())
            with commands.render_pass(studio.device.create_framebuffer(clearing, [rates]), clear_values=[[6] * 4]):
                pass
            with commands.render_pass(framebuffer):
                commands.bind_pipeline(studio.pipeline(framebuffer, SHOW_RATE, shading_rate=ATTACHED))
                paint(commands)
            commands.pipeline_barrier(vk.MemoryBarrier())
        assert_array_equal(studio.read(framebuffer.views[0]), 6)


@pytest.mark.parametrize(("timed", "finding"), [(False, "read after write hazard"), (True, "stale read")])
def test_a_missing_barrier_is_found_and_names_the_stage(glsl, timed, finding, caplog):
    with open_studio(glsl, timed=timed, hazards="warn") as studio:
        usage = Usage.TRANSFER_DST | Usage.COLOR_ATTACHMENT
        rates = rate_view(studio.device, np.zeros((5, 5)), usage, new_layout=Layout.GENERAL)
        pipeline = studio.pipeline(None, SHOW_RATE, rendering=vk.RenderingFormats(), shading_rate=ATTACHED)
        with studio.commands() as commands:
            commands.pipeline_barrier(vk.MemoryBarrier())
            cleared = vk.RenderingAttachment(rates, layout=Layout.GENERAL, clear_value=[5] * 4)
            with commands.rendering(colors=[cleared]):
                pass
            with commands.rendering(area=WHOLE, shading_rate=vk.ShadingRateAttachment(rates, layout=Layout.GENERAL)):
                commands.bind_pipeline(pipeline)
                paint(commands)
        assert (studio.device.counters()["raster.fragments_shaded"] == WIDTH * HEIGHT) == timed  # By the old rates.
    (line,) = (each for each in caplog.messages if finding in each)
    assert "'rates'" in line and "dst_stage=vk.PipelineStage.FRAGMENT_SHADING_RATE_ATTACHMENT," in line


@pytest.mark.parametrize("gpu", ["desktop", "mobile"])
def test_pixel_history_and_overdraw_follow_coarse_fragments(glsl, gpu):
    with open_studio(glsl, gpu) as studio:
        framebuffer = studio.framebuffer()
        shader = painter("color = vec4(gl_FragCoord.x); if (given.x > 1) discard;")
        pipeline = studio.pipeline(framebuffer, shader, blend=ADD, shading_rate=vk.ShadingRate((4, 4)))
        with studio.device.inspect(pixel=(21, 14)) as found, studio.drawing(framebuffer, pipeline) as commands:
            for value in (1, 2, 1):
                paint(commands, (0, 0, 2 * WIDTH, 2 * HEIGHT), value)
    cleared, *drawn = found.pixel_history
    assert [each.fate for each in drawn] == [vk.Fate.WRITTEN, vk.Fate.DISCARDED, vk.Fate.WRITTEN]
    assert [next(iter(each.after.values()))[0] for each in (cleared, drawn[0], drawn[2])] == [0, 22, 44]
    expected = np.zeros((HEIGHT, WIDTH))
    expected[::4, ::4] = 3
    assert_array_equal(found.passes[0].overdraw.values, expected)


def _attached(**changes):
    surface = {"address": 4096, "width": 5, "height": 5, "format": TexelFormat.R8_UINT}
    surface |= {key: changes.pop(key) for key in [*surface, "compressed"] if key in changes}
    return packets.SetRateAttachment(**{"surface": Surface(**surface), "layers": 1, "texel_bits": 3} | changes)


@pytest.mark.parametrize(
    ("packet", "fault"),
    [
        (packets.SetShadingRate(width_bits=3), "illegal state"),
        (packets.SetShadingRate(combiner=5), "illegal state"),
        *((_attached(texel_bits=bits), "illegal state") for bits in (2, 6)),
        (_attached(layers=0), "illegal state"),
        (_attached(format=TexelFormat.R32_UINT), "illegal state"),
        (_attached(compressed=1), "illegal state"),
        (_attached(), "read page fault in the shading rate reader"),
    ],
)
def test_bad_packets_are_faults(glsl, packet, fault):
    with vk.Device() as device:
        studio = Studio(device, glsl)
        framebuffer = studio.framebuffer()
        pipeline = studio.pipeline(framebuffer, SHOW_RATE, shading_rate=ATTACHED)
        with pytest.raises(vk.DeviceLostError, match=fault), studio.drawing(framebuffer, pipeline) as commands:
            commands._encoder.emit(packet)
            paint(commands)


def test_mistakes_get_clear_errors(glsl):
    with open_studio(glsl) as studio:
        device, rates = studio.device, rate_view(studio.device, np.zeros((2, 4, 5)))

        def begin(framebuffer):
            with studio.drawing(framebuffer):
                pass

        def pipeline(*size, **ops):
            studio.pipeline(studio.framebuffer(), shading_rate=vk.ShadingRate(*size, **ops))

        def one_subpass(given, **subpass):
            device.create_render_pass([given], subpasses=[vk.Subpass(shading_rate=0, **subpass)])

        general = rate_view(device, np.zeros((5, 5)), new_layout=Layout.GENERAL)
        for message, mistake in {
            r"must be one of \[1, 2, 4\]": lambda: pipeline((3, 1)),
            "combiner_ops must be a list of 2": lambda: pipeline(combiner_ops=Op.MAX),
            "per-primitive shading rates": lambda: pipeline(combiner_ops=(Op.REPLACE, Op.KEEP)),
            "texel size must be one of": lambda: rated_framebuffer(studio, rates, 4),
            "needs 5x5 shading rates in 1 layer": lambda: begin(rated_framebuffer(studio, rates)),
            "in 1 or 3 layers": lambda: begin(rated_framebuffer(studio, rates, 16, layers=3, array_layers=3)),
            "but it will be in ImageLayout.GENERAL": lambda: begin(rated_framebuffer(studio, general)),
            "FRAGMENT_SHADING_RATE_ATTACHMENT": lambda: rated_framebuffer(studio, studio.view(R8)),
            "R32_SFLOAT, which cannot serve": lambda: one_subpass(attachment(load_op=Load.LOAD)),
            "is to be cleared": lambda: one_subpass(vk.Attachment(R8)),
            "but it has shading rates": lambda: one_subpass(vk.Attachment(R8, load_op=Load.LOAD), colors=[0]),
        }.items():
            with pytest.raises(vk.Error, match=message):
                mistake()


def test_the_listed_rates_are_those_that_are_drawn():
    drawn = {combined((1, 1), Op.REPLACE, texel) for texel in range(16)}
    assert list(capabilities.fragment_shading_rates()) == sorted(drawn, reverse=True)


def test_the_lab_trades_error_for_cycles():
    large, small = findings_of("shading-rate").tables
    for gpu in {row["gpu"] for row in large.rows}:
        fine, half, quarter, content = (large[gpu, each] for each in ("1x1", "2x2", "4x4", "by content"))
        assert fine["error"] == 0 < content["error"] < half["error"] < quarter["error"]
        assert fine["cycles"] > 1.5 * content["cycles"] and fine["cycles"] > 2 * half["cycles"] > 2 * quarter["cycles"]
        for case in ("cheap shader", "tiny triangles"):
            assert small[gpu, case]["speed-up"] < small[gpu, "costly shader"]["speed-up"] / 2
