"""What the scenes of the geometry stages share.

They draw in floats: two smooth values, a flat one, and 1. Blending halves the first three of what was there and adds,
so a pixel shows the order of its primitives, and its alpha how many there were. Edges keep clear of pixels' centres.
"""

import contextlib
from functools import partial

import numpy as np

from tests.vulkan_client import scenario
from tests.vulkan_scenarios.common import attachment, rendering, zeros

FLOATS, DEPTH, SIDE = "R32G32B32A32_SFLOAT", "D32_SFLOAT", 64
WHOLE = (0, 0), (SIDE, SIDE)
scene = partial(scenario, tolerance=0.004)
# Each has a scissor that cuts it, and depths of its own. One is upside down.
VIEWPORTS = {
    "pViewports": [
        (0, 0, 64, 64, 0, 1),
        (32, 0, 32, 32, 1, 0.5),
        (0, 64, 64, -64, 0.25, 0.5),
        (16, 32, 64, 64, 0, 0.25),
    ],
    "pScissors": [((0, 0), (21, 40)), ((35, 1), (27, 25)), ((3, 36), (30, 27)), ((24, 34), (37, 29))],
}
_PRELUDE = """
    #extension GL_EXT_multiview : require
    layout(push_constant) uniform P { vec2 origin; vec2 stride; ivec4 numbers; vec2 scale; float clip_x; };
    layout(binding = 0) uniform U { vec4 marks; };
    vec4 at(vec2 pixel, float depth) { return vec4(pixel / 32 - 1, depth, 1); }
"""
TINTS = "layout(location = 0) out vec2 tint; layout(location = 1) flat out float mark;"


def shader(body, *extensions, **macros):
    lines = [f"#extension GL_{each} : require" for each in extensions]
    return "\n".join([*lines, *(f"#define {name} {value}" for name, value in macros.items()), _PRELUDE, body])


# A vertex is x, y, depth and a mark, and four more numbers for the next stage. Instances are `stride` apart.
_VERTEX = f"""
    layout(location = 0) in vec4 place; layout(location = 1) in vec4 more;
    {TINTS} layout(location = 2) out vec4 given;
    void main() {{
        tint = origin + place.xy + stride * gl_InstanceIndex;
        gl_Position = at(tint, place.z); gl_PointSize = 1;
        tint /= 64; mark = place.w + 100 * gl_InstanceIndex; given = more;
    #ifdef ROUTED
        gl_Layer = int(more.z); gl_ViewportIndex = int(more.w);
    #endif
    }}"""
VERTEX, ROUTING_VERTEX = shader(_VERTEX), shader(_VERTEX, "ARB_shader_viewport_layer_array", ROUTED=1)
_FRAGMENT = """
    layout(location = 0) in vec2 tint; layout(location = 1) RATE flat in float mark;
    layout(location = 0) out vec4 color;
    void main() { color = vec4(SHOWN, mark, 1); }"""


def fragment(*extensions, built_ins=False, rate=""):
    shown = "gl_PrimitiveID, 8 * gl_Layer + 2 * gl_ViewportIndex + gl_FragCoord.z" if built_ins else "tint"
    return shader(_FRAGMENT, *extensions, RATE=rate, SHOWN=shown)


def vertices(*rows):
    """The numbers that a row leaves out are zero."""
    return np.float32([[*row, *[0] * (8 - len(row))] for row in rows])


class Sheet:
    """Layers to draw on. With `depth`, pipelines test and write that, and do not blend."""

    def __init__(self, gpu, layers=1, *, views=0, depth=False):
        self.gpu, self.views = gpu, views
        self.image = gpu.image(FLOATS, (SIDE, SIDE), "COLOR_ATTACHMENT", arrayLayers=layers)
        self.depth = depth and gpu.image(DEPTH, (SIDE, SIDE), "DEPTH_STENCIL_ATTACHMENT", arrayLayers=layers)
        gpu.write(self.image, zeros((layers, SIDE, SIDE, 4), np.float32))
        set_layout, marks = gpu.set_layout("UNIFORM_BUFFER"), gpu.buffer(np.float32([0.5, 0.25, 0.125, 0.0625]))
        self.layout, self.set = gpu.layout(set_layout), gpu.descriptor_set(set_layout, ("UNIFORM_BUFFER", marks))

    def pipeline(self, shaders, topology="TRIANGLE_LIST", *, restart=False, fade=0.5, **state):
        """It has the usual vertex and fragment shaders, unless `shaders` has others or a mesh shader."""
        blend = not self.depth, "ONE", "CONSTANT_COLOR", "ADD", "ONE", "ONE", "ADD", "R G B A"
        usual = {
            "rendering": {"viewMask": self.views, "depthAttachmentFormat": DEPTH if self.depth else "UNDEFINED"},
            "pColorBlendState": {"pAttachments": [blend], "blendConstants": [fade] * 4},
            "pDepthStencilState": {"depthTestEnable": 1, "depthWriteEnable": 1, "depthCompareOp": "LESS_OR_EQUAL"},
            "pVertexInputState": None,
            "pInputAssemblyState": None,
        }
        if "mesh" not in shaders:
            shaders = {"vert": VERTEX, "frag": fragment()} | shaders
            usual["pInputAssemblyState"] = {"topology": topology, "primitiveRestartEnable": restart}
            usual["pVertexInputState"] = {
                "pVertexBindingDescriptions": [(0, 32, "VERTEX")],
                "pVertexAttributeDescriptions": [(each, 0, FLOATS, 16 * each) for each in range(2)],
            }
        return self.gpu.graphics_pipeline(shaders, self.layout, WHOLE[1], colors=[FLOATS], **usual | state)

    @contextlib.contextmanager
    def drawing(self):
        gpu = self.gpu
        members = {"renderArea": WHOLE, "layerCount": self.image.layers, "viewMask": self.views}
        if self.depth:
            members["pDepthAttachment"] = attachment(gpu.view(self.depth), clearValue={"depthStencil": (1, 0)})
        with gpu.commands() as self.commands, rendering(self.commands, attachment(gpu.view(self.image)), **members):
            self.commands.CmdBindDescriptorSets("GRAPHICS", self.layout, 0, [self.set], [])
            yield self.commands

    def bind(
        self, pipeline, rows=None, indices=None, *, origin=(0, 0), stride=(0, 0), numbers=(), scale=(1, 1), clip_x=99
    ):
        commands, whole = self.commands, np.int32([*numbers, 0, 0, 0, 0][:4]).view(np.float32)
        commands.CmdBindPipeline("GRAPHICS", pipeline)
        constants = np.concatenate([np.float32([*origin, *stride]), whole, np.float32([*scale, clip_x])])
        commands.CmdPushConstants(self.layout, "ALL", 0, constants)
        if rows is not None:
            commands.CmdBindVertexBuffers(0, [self.gpu.buffer(rows)], [0])
        if indices is not None:
            commands.CmdBindIndexBuffer(self.gpu.buffer(np.uint16(indices)), 0, "UINT16")

    def draw(self, pipeline, rows, indices=None, *, instances=1, **constants):
        self.bind(pipeline, rows, indices, **constants)
        if indices is None:
            self.commands.CmdDraw(len(rows), instances, 0, 0)
        else:
            self.commands.CmdDrawIndexed(len(indices), instances, 0, 0, 0)

    def read(self):
        """By layer, row and column. Each layer that was drawn to must have something to compare."""
        texels = self.gpu.read(self.image, "4f4").reshape(-1, SIDE, SIDE, 4)
        for index, layer in enumerate(texels):
            is_drawn = not self.views or self.views >> index & 1
            assert len(np.unique(layer[..., :3].sum(2))) > 6 if is_drawn else not layer.any(), f"layer {index}"
        return texels
