"""Draws dots through each set of stages, in a way that counts them and shows any that comes out of order.

Each dot adds 1 to one of 64 pixels. It is no farther than those that must come before it, so one that comes late fails
the depth test, and is missing from the count.
"""

from contextlib import contextmanager

import numpy as np

import vkemu as vk
from tests.jobs import dotted, words
from tests.stage_shaders import GEOMETRY, TASKS, TESSELLATION, pipeline
from tests.studio import HEIGHT, WIDTH, Studio, attachment

KINDS = {
    "plain": ("vertex",),
    "patches": TESSELLATION,
    "invocations": GEOMETRY,
    "both": (*TESSELLATION, "geometry"),
    "tasks": TASKS,
}
STAGES = *KINDS["both"], *TASKS
SPOTS, INVOCATIONS, SECTOR = 64, 32, 32
ADD = vk.Blend(src_color=vk.BlendFactor.ONE, dst_color=vk.BlendFactor.ONE)

_COMMON = f"""
layout(push_constant) uniform Push {{ uint base, level, dots, step; uvec2 meshes; uint extra[3]; }};
layout(binding = 0) readonly buffer Zeros {{ uint zeros[]; }};
float depth(uint order) {{ return 1.0 - float(base + order) / float(1 << 23); }}
vec4 dot_at(uint spot, float z) {{
    vec2 pixel = vec2(spot % 8 * 5, spot / 8 % 8 * 5) + 0.5;
    return vec4(pixel / vec2({WIDTH}, {HEIGHT}) * 2.0 - 1.0, z, 1.0);
}}"""
_MESH = "#extension GL_EXT_mesh_shader : require\n"
_PAYLOAD = "struct Load { uint first; uint rest[REST]; }; taskPayloadSharedEXT Load load;"
# Each stage reads its own sector of the buffer as ZERO.
_BODIES = {
    "vertex": f"""void main() {{
        gl_Position = dot_at(gl_VertexIndex + ZERO, depth(gl_VertexIndex * {INVOCATIONS}));
        gl_PointSize = 1;
    }}""",
    "tessellation_control": """layout(vertices = 1) out;
    void main() {
        gl_out[gl_InvocationID].gl_Position = gl_in[0].gl_Position;
        float all = level + ZERO;
        gl_TessLevelOuter = float[](all, all, all, all);
        gl_TessLevelInner = float[](all, all);
    }""",
    "tessellation_evaluation": """layout(quads, point_mode) in;
    void main() {
        uvec2 place = uvec2(round(gl_TessCoord.xy * level));
        gl_Position = dot_at(place.x + place.y * (level + 1) + ZERO, gl_in[0].gl_Position.z);
        gl_PointSize = 1;
    }""",
    "geometry": f"""layout(points, invocations = {INVOCATIONS}) in; layout(points, max_vertices = 256) out;
    void main() {{
        for (uint i = ZERO; i < dots; i++) {{
            gl_Position = dot_at(i, gl_in[0].gl_Position.z - float(gl_InvocationID * step) / float(1 << 23));
            gl_PointSize = 1;
            EmitVertex();
        }}
    }}""",
    "task": f"""layout(local_size_x = 64) in; {_PAYLOAD}
    void main() {{
        if (gl_LocalInvocationIndex == 63) load.first = gl_WorkGroupID.x * meshes.x * meshes.y + ZERO;
        barrier();
        EmitMeshTasksEXT(meshes.x, meshes.y, 1);
    }}""",
    "mesh": f"""layout(local_size_x = 64) in; layout(points, max_vertices = MOST, max_primitives = MOST) out; {_PAYLOAD}
    shared uint order;
    void main() {{
        SetMeshOutputsEXT(dots + extra[0], dots + extra[1]);
        if (gl_LocalInvocationIndex == 63) order = load.first + gl_WorkGroupID.y * meshes.x + gl_WorkGroupID.x + ZERO;
        barrier();
        for (uint i = gl_LocalInvocationIndex; i < dots; i += 64) {{
            gl_MeshVerticesEXT[i].gl_Position = dot_at(i, depth(order));
            gl_MeshVerticesEXT[i].gl_PointSize = 1;
            gl_PrimitivePointIndicesEXT[i] = i + extra[2];
        }}
    }}""",
}


def sources(most=256, payload_words=2):
    texts = {"fragment": "layout(location = 0) out vec4 color; void main() { color = vec4(1); }"}
    for number, stage in enumerate(STAGES):
        body = _BODIES[stage].replace("ZERO", f"zeros[{number * SECTOR // 4}]")
        body = body.replace("MOST", str(most)).replace("REST", str(payload_words - 1))
        texts[stage] = _MESH * (stage in TASKS) + _COMMON + body
    return texts


def in_turn(dots):
    """How many come to each spot, if they take the spots in turn."""
    return np.bincount(np.arange(dots) % SPOTS, minlength=SPOTS)


class Dots(Studio):
    def __init__(self, device, dependencies=(), **sizes):
        super().__init__(device, None)
        self.target = self.framebuffer(attachment(), attachment(vk.Format.D32_SFLOAT), dependencies=dependencies)
        self.zeros, self.sources = words(device, np.zeros(1024), "zeros"), sources(**sizes)
        self.expected, self._base, self._pipelines = np.zeros(SPOTS), 1, {}

    def choose(self, commands, kind, level=1, dots=1, meshes=(1, 1), extra=(0, 0, 0)):
        if kind not in self._pipelines:
            topology = vk.PrimitiveTopology["PATCH_LIST" if kind in ("patches", "both") else "POINT_LIST"]
            state = {
                "blend": ADD,
                "depth_test": vk.DepthTest(compare_op=vk.CompareOp.LESS_OR_EQUAL),
                "topology": topology,
            }
            made = pipeline(self.device, KINDS[kind], self.sources, render_pass=self.target.render_pass, **state)
            layout = made.layout.set_layouts[0]
            self._pipelines[kind] = made, self.device.create_descriptor_set(layout, {0: self.zeros})
        commands.bind_pipeline(self._pipelines[kind][0])
        commands.bind_descriptor_sets(self._pipelines[kind][1])
        push = np.uint32([self._base, level, dots, kind == "invocations", *meshes, *extra])
        commands.push_constants(push[: self._pipelines[kind][0].layout.push_constant_size // 4])

    def draw(self, commands, kind, count, level=1, dots=1, meshes=(1, 1), *, is_skipped=False, **more):
        """So many vertices, patches or tasks. Each invocation or mesh makes `dots`."""
        self.choose(commands, kind, level, dots, meshes, **more)
        commands.draw_mesh_tasks(count) if kind == "tasks" else commands.draw(count)
        points, groups = (level + 1) ** 2 * (level > 0), meshes[0] * meshes[1]
        self._base += count * (groups if kind == "tasks" else INVOCATIONS)
        each = {"invocations": INVOCATIONS, "both": points * INVOCATIONS, "tasks": groups}.get(kind, 1)
        made = in_turn(count) if kind == "plain" else count * each * in_turn(points if kind == "patches" else dots)
        self.expected += 0 if is_skipped else made

    def draw_all(self, commands):
        """A little of each kind."""
        self.draw(commands, "plain", 5)
        self.draw(commands, "patches", 3, level=7)
        self.draw(commands, "invocations", 2, dots=3)
        self.draw(commands, "tasks", 3, dots=70, meshes=(2, 2))
        self.draw(commands, "both", 1, dots=2)
        self.draw(commands, "plain", 70)

    def frame(self):
        self.expected, self._base = np.zeros(SPOTS), 1
        return self.drawing(self.target)

    def check(self):
        picture = self.read(self.target.views[0])
        np.testing.assert_array_equal(picture[::5, ::5].ravel(), self.expected)
        assert picture.sum(dtype=float) == self.expected.sum()


@contextmanager
def open_dots(gpu="desktop", settings=None, sizes=None, **options):
    with vk.Device(gpu=gpu, settings=dotted(settings or {}), **options) as device:
        yield Dots(device, **sizes or {})
