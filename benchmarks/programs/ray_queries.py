"""Primary rays as ray queries, which wgpu-py lacks, on the tests' bindings to Vulkan's C interface."""

from pathlib import Path

import numpy as np

from benchmarks.programs import serve
from benchmarks.workloads import EYE, RAYS_ACROSS, SLOPE, knot
from tests.vulkan_client.gpu import Gpu
from tests.vulkan_scenarios import rays

SHADER = Path(__file__).parents[1] / "shaders/primary.comp"


class Queries:
    def __init__(self, gpu):
        self.gpu, self.found = gpu, gpu.buffer(np.zeros((RAYS_ACROSS, RAYS_ACROSS), np.int32))
        positions, indices = knot(100_000)
        mesh = rays.triangles(gpu, positions, len(positions), indexType="UINT32", indexData=rays.at(gpu, indices))
        scene = rays.scene(gpu, rays.built(gpu, [mesh], [(len(indices),)], "PREFER_FAST_TRACE"))
        set_layout = gpu.set_layout("ACCELERATION_STRUCTURE", "STORAGE_BUFFER")
        bindings = gpu.descriptor_set(set_layout, ("ACCELERATION_STRUCTURE", scene), ("STORAGE_BUFFER", self.found))
        layout, camera = gpu.layout(set_layout), np.float32([*EYE, SLOPE])
        pipeline = gpu.compute_pipeline(SHADER.read_text("utf-8").partition("\n")[2], layout)
        with gpu.recording() as self.commands:
            self.commands.CmdBindPipeline("COMPUTE", pipeline)
            self.commands.CmdBindDescriptorSets("COMPUTE", layout, 0, [bindings], [])
            self.commands.CmdPushConstants(layout, "ALL", 0, camera)
            self.commands.CmdDispatch(RAYS_ACROSS // 8, RAYS_ACROSS // 8, 1)
            gpu.barrier(self.commands)

    def record(self):
        return lambda: self.gpu.run(self.commands)

    def read(self):
        """Each triangle's number, spread so that no two are alike."""
        return self.found.array[..., None] * 8


if __name__ == "__main__":
    gpu = Gpu()
    serve(f"{gpu.properties['deviceName']}, {gpu.properties['driverInfo']}", lambda _: Queries(gpu))
    gpu.close()
