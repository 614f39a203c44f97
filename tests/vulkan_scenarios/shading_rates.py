"""Variable-rate shading."""

import numpy as np

from tests.vulkan_client import Vk, scenario
from tests.vulkan_scenarios.common import BLACK, RECTANGLE, SIZE, Canvas, attachment, clear, rendering, same
from tests.vulkan_scenarios.passes import beginning, described, framebuffer, reference

ABSENT = "lavapipe has no VK_KHR_fragment_shading_rate"
CENTRES = RECTANGLE | {"frag": "layout(location = 0) out vec4 color; void main() { color = gl_FragCoord * 2 / 255; }"}


def drawn_sizes(canvas):
    """The first fragment's centre is half its size."""
    return canvas.read()[0, 0, :2]


@scenario(only_vkemu=ABSENT)
def the_rates_are_listed_from_the_largest(gpu):
    rates = gpu.physical.GetPhysicalDeviceFragmentShadingRatesKHR()
    sizes = [tuple(each["fragmentSize"].values()) for each in rates]
    assert sizes == sorted(set(sizes), reverse=True) and {(2, 2), (2, 1), (1, 1)} <= set(sizes)
    assert all(each["sampleCounts"] & 7 == 7 for each in rates) and rates[-1]["sampleCounts"] == 0xFFFFFFFF
    assert tuple(gpu.properties["maxFragmentSize"].values()) == sizes[0]


@scenario(only_vkemu=ABSENT)
def a_pipeline_s_rate_combines_with_the_attachment_s(gpu):
    canvas, rates = Canvas(gpu), gpu.image("R8_UINT", (1, 1), "FRAGMENT_SHADING_RATE_ATTACHMENT")
    view, texel = gpu.view(gpu.write(rates, np.uint8([5]))), {"shadingRateAttachmentTexelSize": (8, 8)}
    attached = Vk.FragmentShadingRateAttachmentInfoKHR(pFragmentShadingRateAttachment=reference(1), **texel)
    render_pass = gpu.device.CreateRenderPass2(
        pAttachments=[described(), described("R8_UINT", loadOp="LOAD")],
        pSubpasses=[{"pColorAttachments": [reference(0)], "pNext": [attached]}],
    )
    static = Vk.PipelineFragmentShadingRateStateCreateInfoKHR(fragmentSize=(2, 1), combinerOps=["KEEP", "MUL"])
    pipeline = gpu.graphics_pipeline(CENTRES, canvas.layout, SIZE, renderPass=render_pass, pNext=[static])
    with gpu.commands() as commands:
        target = framebuffer(gpu, render_pass, canvas.view, view)
        commands.CmdBeginRenderPass(beginning(render_pass, target, clear(BLACK)), "INLINE")
        commands.CmdBindPipeline("GRAPHICS", pipeline)
        canvas.draw(commands)
        commands.CmdEndRenderPass()
    same(drawn_sizes(canvas), (4, 2))

    flags = "RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT"
    pipeline = gpu.graphics_pipeline(CENTRES, canvas.layout, SIZE, dynamic="FRAGMENT_SHADING_RATE", flags=flags)
    attached = Vk.RenderingFragmentShadingRateAttachmentInfoKHR(imageView=view, imageLayout="GENERAL", **texel)
    with gpu.commands() as commands, rendering(commands, attachment(canvas.view), pNext=[attached]):
        commands.CmdBindPipeline("GRAPHICS", pipeline)
        commands.CmdSetFragmentShadingRateKHR((1, 2), ["KEEP", "MUL"])
        canvas.draw(commands)
    same(drawn_sizes(canvas), (2, 4))
