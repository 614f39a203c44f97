"""The six workloads on wgpu-py, behind the few calls of `rhi` that they use."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import wgpu

from benchmarks.matmul import as_picture, factors
from benchmarks.programs import serve
from benchmarks.workloads import CLEAR, NEED_DEPTH, SIZE, WORKLOADS

RGBA, DEPTH = "rgba8unorm", "depth32float"
PUSH_BYTES = 64
OVER = {
    "color": {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha"},
    "alpha": {"src_factor": "one", "dst_factor": "one-minus-src-alpha"},
}


class Workload:
    def __init__(self, device):
        self.device = device
        self.module = device.create_shader_module(code=Path(__file__).with_name("workloads.wgsl").read_text("utf-8"))

    def buffer(self, data, usage="UNIFORM"):
        return self.device.create_buffer_with_data(data=np.ascontiguousarray(data), usage=usage)

    def group(self, layout, resources):
        entries = [{"binding": number, "resource": each} for number, each in resources.items()]
        return self.device.create_bind_group(layout=layout, entries=entries)

    def record(self):
        """A command buffer of WebGPU's runs only once, so each frame needs its own."""
        self.encode(encoder := self.device.create_command_encoder())
        commands = encoder.finish()

        def run():
            self.device.queue.submit([commands])
            self.device._poll_wait()

        return run


class Multiply(Workload):
    def __init__(self, device):
        super().__init__(device)
        self.pipeline = device.create_compute_pipeline(layout="auto", compute={"module": self.module})
        self.buffers = [self.buffer(each, "STORAGE|COPY_SRC") for each in (*factors(), np.zeros((512, 512), "f4"))]
        resources = {number: {"buffer": each} for number, each in enumerate(self.buffers)}
        self.bindings = self.group(self.pipeline.get_bind_group_layout(0), resources)

    def encode(self, encoder):
        computing = encoder.begin_compute_pass()
        computing.set_pipeline(self.pipeline)
        computing.set_bind_group(0, self.bindings)
        computing.dispatch_workgroups(32, 32)
        computing.end()

    def read(self):
        return as_picture(self.device.queue.read_buffer(self.buffers[2]))


class Drawing(Workload):
    """Is both the renderer and the pass of a workload, which has one program, one mesh and one set of bindings."""

    def __init__(self, device, workload):
        super().__init__(device)
        self.target = device.create_texture(size=(*SIZE, 1), format=RGBA, usage="RENDER_ATTACHMENT|COPY_SRC")
        self.attachments = {
            "color_attachments": [
                {"view": self.target.create_view(), "load_op": "clear", "store_op": "store", "clear_value": CLEAR}
            ]
        }
        if workload in NEED_DEPTH:
            view = device.create_texture(size=(*SIZE, 1), format=DEPTH, usage="RENDER_ATTACHMENT").create_view()
            ops = {"depth_load_op": "clear", "depth_clear_value": 1, "depth_store_op": "discard"}
            self.attachments["depth_stencil_attachment"] = {"view": view, **ops}
        self.pushes = []
        workload(self, self, lambda name: name.partition(".")[0], np.random.default_rng(1))
        self._link()

    def mesh(self, *attributes, indices):
        vertices = [self.buffer(np.float32(each), "VERTEX") for each in attributes]
        sizes = [np.shape(each)[1] for each in attributes]
        return SimpleNamespace(vertices=vertices, sizes=sizes, indices=self.buffer(np.uint32(indices), "INDEX"))

    def texture(self, pixels):
        levels = len(pixels).bit_length()
        size, usage = (*pixels.shape[1::-1], 1), "TEXTURE_BINDING|COPY_DST"
        texture = self.device.create_texture(size=size, format=RGBA, usage=usage, mip_level_count=levels)
        for level in range(levels):
            side = len(pixels) >> level
            means = pixels.reshape(side, 1 << level, side, 1 << level, 4).mean(axis=(1, 3)).round().astype("u1")
            place = {"texture": texture, "mip_level": level}
            self.device.queue.write_texture(place, means, {"bytes_per_row": 4 * side}, (side, side, 1))
        return texture.create_view()

    def program(self, vertex, fragment, blend=None, depth_test=None):
        return SimpleNamespace(vertex=vertex, fragment=fragment, blends=blend, tests_depth=depth_test)

    def draw(self, program, mesh, *, push, bindings=None):
        self.chosen = program, mesh, bindings or {}
        self.pushes.append(bytes(push))

    def _link(self):
        device, (program, mesh, bindings) = self.device, self.chosen
        bound = {}
        if 0 in bindings:
            filters = dict.fromkeys(("mag_filter", "min_filter", "mipmap_filter"), "linear")
            sampler = device.create_sampler(**filters, address_mode_u="repeat", address_mode_v="repeat")
            bound = {0: ("texture", bindings[0]), 2: ("sampler", sampler)}
        if 1 in bindings:
            bound[1] = "buffer", {"buffer": bindings[1]}
        entries = [{"binding": at, "visibility": "FRAGMENT", kind: {}} for at, (kind, _) in bound.items()]
        layout = device.create_bind_group_layout(entries=entries)
        self.bindings = self.group(layout, {at: resource for at, (_, resource) in bound.items()})
        buffers = [
            {
                "array_stride": 4 * size,
                "attributes": [{"format": f"float32x{size}", "offset": 0, "shader_location": at}],
            }
            for at, size in enumerate(mesh.sizes)
        ]
        target = {"format": RGBA, "blend": program.blends and OVER}
        depth = {"format": DEPTH, "depth_write_enabled": True, "depth_compare": "less"}
        self.pipeline = device.create_render_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout], immediate_size=len(self.pushes[0])),
            vertex={"module": self.module, "entry_point": program.vertex, "buffers": buffers},
            fragment={"module": self.module, "entry_point": program.fragment, "targets": [target]},
            depth_stencil=program.tests_depth and depth,
        )

    def encode(self, encoder):
        drawing, mesh = encoder.begin_render_pass(**self.attachments), self.chosen[1]
        drawing.set_pipeline(self.pipeline)
        for number, each in enumerate(mesh.vertices):
            drawing.set_vertex_buffer(number, each)
        drawing.set_index_buffer(mesh.indices, "uint32")
        drawing.set_bind_group(0, self.bindings)
        for push in self.pushes:
            drawing.set_immediates(0, push, data_size=len(push))
            drawing.draw_indexed(mesh.indices.size // 4)
        drawing.end()

    def read(self):
        pixels = self.device.queue.read_texture({"texture": self.target}, {"bytes_per_row": 4 * SIZE[0]}, (*SIZE, 1))
        return np.asarray(pixels).reshape(*SIZE[::-1], 4)


def main():
    adapter = next(each for each in wgpu.gpu.enumerate_adapters_sync() if each.info["backend_type"] == "Vulkan")
    device = adapter.request_device_sync(
        required_features=["immediates"], required_limits={"max-immediate-size": PUSH_BYTES}
    )
    name = f"{adapter.info['device']}, {adapter.info['description']}"
    serve(name, lambda name: Multiply(device) if name == "matmul" else Drawing(device, WORKLOADS[name]))


if __name__ == "__main__":
    main()
