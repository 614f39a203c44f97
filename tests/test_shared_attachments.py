"""Attachments that share an image or memory with each other, or that a pass uses only in part."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vkemu as vk
from tests.studio import DEPTH_STENCIL, FLOAT, HEIGHT, WIDTH, Layout, Load, attachment, open_studio, paint, painter

USAGE = vk.ImageUsage.COLOR_ATTACHMENT | vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.INPUT_ATTACHMENT
IN_TURN = {"subpasses": [vk.Subpass(colors=[0]), vk.Subpass(colors=[1])], "dependencies": [vk.SubpassDependency(0, 1)]}
DOUBLE = painter("color = 2 * subpassLoad(i);", "layout(input_attachment_index=0, binding=0) uniform subpassInput i;")


def aliases(device, *formats, **options):
    """Views of images on one piece of memory, which the last fills."""
    images = [
        device.create_image(size=(WIDTH, HEIGHT), format=each, usage=USAGE, memory=None, **options) for each in formats
    ]
    memory = device.allocate_memory(size=images[-1].memory_requirements.size, memory_type=0)
    for image in images:
        image.bind_memory(memory)
    return list(map(device.create_image_view, images))


def framebuffer_of(device, views, *attachments, **options):
    return device.create_framebuffer(device.create_render_pass(attachments, **options), views)


def layer_views(device, image, count):
    return [
        device.create_image_view(image, view_type=vk.ImageViewType.TYPE_2D, base_array_layer=each)
        for each in range(count)
    ]


@pytest.mark.parametrize("options", [{}, IN_TURN], ids=["together", "in turn"])
def test_two_slices_of_a_volume_are_two_attachments(studio, options):
    device, flags = studio.device, vk.ImageCreate.TYPE_2D_ARRAY_COMPATIBLE
    volume = device.create_image(size=(WIDTH, HEIGHT, 2), format=FLOAT, usage=USAGE, flags=flags)
    framebuffer = framebuffer_of(device, layer_views(device, volume, 2), attachment(), attachment(), **options)
    with studio.drawing(framebuffer, clear_values=[[1] * 4, [2] * 4]) as commands:
        if options:
            commands.next_subpass()
    texels = studio.buffer(np.zeros((2, HEIGHT, WIDTH)))
    with studio.commands() as commands:
        commands.copy_image_to_buffer(volume, texels)
    assert_array_equal(texels.map(np.float32), np.repeat([1, 2], WIDTH * HEIGHT))


@pytest.mark.parametrize("first", [[0], []], ids=["used", "unused"])
def test_an_attachment_s_final_layout_does_not_spoil_its_alias(studio, first):
    small = attachment(vk.Format.R8_UNORM, may_alias=True, final_layout=Layout.GENERAL)
    views, subpasses = aliases(studio.device, small.format, FLOAT), [vk.Subpass(colors=first), vk.Subpass(colors=[1])]
    options = IN_TURN | {"subpasses": subpasses}
    framebuffer = framebuffer_of(studio.device, views, small, attachment(may_alias=True), **options)
    with studio.drawing(framebuffer) as commands:
        commands.next_subpass()
        commands.bind_pipeline(studio.pipeline(framebuffer, painter("color = gl_FragCoord.xxxx;"), subpass=1))
        paint(commands)
    assert (studio.read(views[1]) == np.arange(WIDTH) + 0.5).all()


def test_one_view_is_two_attachments_and_ends_as_the_one_used_last(studio):
    view, options = studio.view(), IN_TURN | {"subpasses": IN_TURN["subpasses"][::-1]}
    earlier = attachment(may_alias=True, final_layout=Layout.GENERAL, initial_layout=Layout.UNDEFINED)
    later = attachment(may_alias=True, load_op=Load.DONT_CARE)
    framebuffer = framebuffer_of(studio.device, [view, view], later, earlier, **options)
    with studio.drawing(framebuffer) as commands:
        commands.next_subpass()
        commands.clear_attachments(colors={0: [2] * 4})
    with studio.commands() as commands:
        commands.pipeline_barrier(vk.ImageBarrier(view.image, old_layout=later.final_layout, new_layout=Layout.GENERAL))
    assert (studio.read(view) == 2).all()


def test_depth_and_stencil_of_one_attachment_are_not_aliases(glsl):
    with open_studio(glsl, "mobile") as studio:
        subpasses = [vk.Subpass(depth_stencil=0)] * 2
        with studio.drawing(studio.framebuffer(attachment(DEPTH_STENCIL, may_alias=True), subpasses=subpasses)) as each:
            each.next_subpass()
        assert studio.traced("merge") and not studio.traced("split")


def test_equal_images_that_are_aliases_share_their_contents_and_layouts(studio):
    drawn, changed, read = aliases(studio.device, FLOAT, FLOAT, FLOAT, flags=vk.ImageCreate.ALIAS)
    with studio.commands() as commands:
        with commands.render_pass(framebuffer_of(studio.device, [drawn], vk.Attachment(FLOAT)), clear_values=[[3] * 4]):
            pass
        old, new = Layout.COLOR_ATTACHMENT_OPTIMAL, Layout.TRANSFER_SRC_OPTIMAL
        commands.pipeline_barrier(vk.ImageBarrier(changed.image, old_layout=old, new_layout=new))
    assert (studio.read(read) == 3).all()
    with pytest.raises(vk.ValidationError, match=r"it will be in ImageLayout\.TRANSFER_SRC"), studio.commands() as each:
        each.pipeline_barrier(vk.ImageBarrier(drawn.image, old_layout=old, new_layout=new))


@pytest.mark.parametrize(("view_mask", "layer"), [(0, 0), (0b010, 1)])
def test_an_input_needs_its_layout_only_in_the_layers_that_are_drawn(studio, view_mask, layer):
    subpasses = [vk.Subpass(colors=[0], view_mask=view_mask), vk.Subpass(colors=[1], inputs=[0], view_mask=view_mask)]
    framebuffer = studio.framebuffer(attachment(), attachment(), array_layers=3, **IN_TURN | {"subpasses": subpasses})
    (source, result), texels = framebuffer.views, studio.buffer(np.zeros((HEIGHT, WIDTH)))
    with studio.drawing(framebuffer, clear_values=[[4] * 4]) as commands:
        commands.next_subpass()
        studio.bind(commands, studio.pipeline(framebuffer, DOUBLE, subpass=1), source)
        paint(commands)
    with studio.commands() as commands:
        commands.copy_image_to_buffer(result.image, texels, base_array_layer=layer, layer_count=1)
    assert (texels.map(np.float32) == 8).all()


def test_another_layer_of_an_input_s_image_is_not_the_input(glsl):
    with open_studio(glsl) as studio:
        own, other = layer_views(studio.device, studio.view(array_layers=2).image, 2)
        framebuffer = framebuffer_of(studio.device, [own], attachment(), subpasses=[vk.Subpass(colors=[0], inputs=[0])])
        message = "draw: a shader reads another level or layer of Image 'canvas'"
        with pytest.raises(vk.ValidationError, match=message), studio.drawing(framebuffer) as commands:
            studio.bind(commands, studio.pipeline(framebuffer, DOUBLE), other)
            paint(commands)


@pytest.mark.parametrize("by_region", [False, True])
def test_sampling_an_earlier_subpass_gives_its_pixels_or_says_that_they_are_on_the_tile(studio, by_region):
    drawn, copy = views = studio.view(usage=USAGE | vk.ImageUsage.SAMPLED), studio.view()
    subpasses = [vk.Subpass(colors=[0]), vk.Subpass(colors=[1], inputs=[0])]
    options = {"subpasses": subpasses, "dependencies": [vk.SubpassDependency(0, 1, by_region=by_region)]}
    framebuffer = framebuffer_of(studio.device, views, attachment(), attachment(), **options)
    shader = painter("color = texelFetch(m, ivec2(gl_FragCoord.xy), 0);", "layout(binding = 0) uniform sampler2D m;")
    try:
        with studio.drawing(framebuffer, clear_values=[[5] * 4]) as commands:
            commands.next_subpass()
            pipeline = studio.pipeline(framebuffer, shader, subpass=1)
            studio.bind(commands, pipeline, (drawn, studio.device.create_sampler()))
            paint(commands)
    except vk.ValidationError as error:
        assert studio.traced("merge") and "add SubpassDependency(0, 1, by_region=False)" in str(error)
    else:
        assert (studio.read(copy) == 5).all()
