"""Makes the objects of the convenience layer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vkemu import api as vk
from vkemu.api.base import instance, member, switch
from vkemu.rhi import structures
from vkemu.rhi.kernel import Kernel
from vkemu.rhi.mesh import Mesh
from vkemu.rhi.passes import Pass
from vkemu.rhi.program import Program
from vkemu.rhi.ray_tracer import Code, HitGroup, RayTracer
from vkemu.rhi.targets import DEPTH_FORMAT, DepthTarget, Target
from vkemu.rhi.textures import Texture, copy_with_levels, upload_texture

_BUFFER_USAGE = vk.BufferUsage.UNIFORM_BUFFER | vk.BufferUsage.STORAGE_BUFFER | vk.BufferUsage.INDIRECT_BUFFER
_BUFFER_USAGE |= vk.BufferUsage.SHADER_DEVICE_ADDRESS
_OTHER_SHADERS = "tessellation_control", "tessellation_evaluation", "geometry", "task", "mesh"
_CLAMPED: dict[str, Any] = dict.fromkeys(("address_mode_u", "address_mode_v"), vk.SamplerAddressMode.CLAMP_TO_EDGE)


class Renderer:
    """Works on a device of yours, or makes a default one, which it then also closes."""

    def __init__(self, device: vk.Device | None = None) -> None:
        self.device, self._owns_device = device or vk.Device(), device is None

    def close(self) -> None:
        """Close the device, if this made it."""
        if self._owns_device:
            self.device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def buffer(self, data: Any, *, label: str = "buffer") -> vk.Buffer:
        """A uniform, storage or indirect buffer. Change it with its `write`, once what reads it has finished.

        It is in system memory, so a discrete GPU reads it over the host link.
        """
        return self.device.create_buffer(data=data, usage=_BUFFER_USAGE, label=label)

    def mesh(self, *attributes: ArrayLike, indices: ArrayLike | None = None, label: str = "mesh") -> Mesh:
        """Each attribute is an array with a row for each vertex."""
        return Mesh(self.device, attributes, indices, label)

    def bottom_level(
        self,
        positions: ArrayLike | None = None,
        indices: ArrayLike | None = None,
        *,
        boxes: ArrayLike | None = None,
        opaque: bool = True,
        label: str = "bottom level",
    ) -> vk.AccelerationStructure:
        """Build a structure of triangles, or else of `boxes`: rows of the lowest x, y and z, and then the highest."""
        flags = vk.GeometryFlag.OPAQUE if opaque else vk.GeometryFlag(0)
        if positions is not None and boxes is None:
            return structures.of_triangles(self.device, positions, indices, flags, label)
        if boxes is None or positions is not None or indices is not None:
            raise vk.ValidationError(f"bottom_level: give {label!r} either positions, with any indices, or boxes.")
        return structures.of_boxes(self.device, boxes, flags, label)

    def top_level(self, instances: Sequence[vk.Instance], *, label: str = "top level") -> vk.AccelerationStructure:
        """Build the structure that shaders trace rays in. It keeps its instances' bottom levels alive."""
        return structures.of_instances(self.device, instances, label)

    def texture(
        self,
        texels: ArrayLike,
        *,
        format: vk.Format = vk.Format.R8G8B8A8_UNORM,
        mipmaps: bool = True,
        storage: bool = False,
        label: str = "texture",
        **sampling: Any,
    ) -> Texture:
        """`texels` has shape (height, width, channels), or (layers, height, width, channels).

        `sampling` goes to `Device.create_sampler`.
        With `storage`, shaders can also bind its largest level as a storage image.
        """
        return upload_texture(
            np.asarray(texels),
            member("texture", vk.Format, format),
            mipmaps,
            switch("texture", "storage", storage),
            self.device.create_sampler(label=label, **sampling),
            label,
        )

    def target(
        self,
        size: tuple[int, int],
        *,
        format: vk.Format = vk.Format.R8G8B8A8_UNORM,
        depth: bool = False,
        samples: int = 1,
        storage: bool = False,
        transient: bool = False,
        shared: bool = False,
        label: str = "target",
    ) -> Target:
        """Its first pass must clear it. Sampling it is bilinear, and clamps to the edge.

        With several `samples`, each pass ends by resolving them, and the result is what is read and sampled.
        With `storage`, it starts as zeros, and shaders can also bind it as a storage image.
        With `transient`, its depth and its samples last for one pass, so a tiler keeps them on the chip.
        With `shared`, other queues can use it too.
        """
        given = {"storage": storage, "transient": transient, "shared": shared}
        switches = {name: switch("target", name, value) for name, value in given.items()}
        sampler = self.device.create_sampler(**_CLAMPED, label=label)
        return Target(size, format, depth, sampler, label, samples=samples, **switches)

    def depth_target(self, size: tuple[int, int], *, label: str = "depth") -> DepthTarget:
        """A shadow map. As a `sampler2DShadow`, it gives 1 where the reference is no farther, and outside its edges."""
        sampler = self.device.create_sampler(
            address_mode_u=vk.SamplerAddressMode.CLAMP_TO_BORDER,
            address_mode_v=vk.SamplerAddressMode.CLAMP_TO_BORDER,
            border_color=vk.BorderColor.FLOAT_OPAQUE_WHITE,
            compare_op=vk.CompareOp.LESS_OR_EQUAL,
            label=label,
        )
        return DepthTarget(size, DEPTH_FORMAT, False, sampler, label)

    def snapshot(self, target: Texture, *, label: str = "snapshot", **sampling: Any) -> Texture:
        """A copy of what the target holds by now, with mip levels. Unless `sampling` differs, it clamps to the edge."""
        sampler = self.device.create_sampler(**_CLAMPED | sampling, label=label)
        return copy_with_levels(instance("snapshot", "target", target, Texture), sampler, label)

    def program(self, vertex: Code | None = None, fragment: Code | None = None, **state: Any) -> Program:
        """Shaders are SPIR-V or paths of `.spv` files. `state` goes to `Device.create_graphics_pipeline`.

        It may have more shaders: `tessellation_control`, `tessellation_evaluation`, `geometry`, `task` and `mesh`.
        """
        shaders = {"vertex": vertex, **{name: state.pop(name, None) for name in _OTHER_SHADERS}, "fragment": fragment}
        if vertex is None and shaders["mesh"] is None:
            raise vk.ValidationError("program: give it a vertex shader, or a mesh shader.")
        modules = {name: self.device.create_shader_module(code) for name, code in shaders.items() if code is not None}
        label = [*modules.values()][-1].label.removesuffix(".spv")
        return Program(self.device, **modules | {"label": label} | state)

    def kernel(self, shader: Code, **options: Any) -> Kernel:
        """A compute shader, as SPIR-V or the path of a `.spv` file. `options` go to `EntryPoint`."""
        return Kernel(
            self.device.create_compute_pipeline(vk.EntryPoint(self.device.create_shader_module(shader), **options))
        )

    def ray_tracer(
        self,
        raygen: Code,
        *,
        miss: Sequence[Code] = (),
        hit: Sequence[HitGroup] = (),
        callable: Sequence[Code] = (),
        **options: Any,
    ) -> RayTracer:
        """Each list is a binding table, in order. `options` go to `Device.create_ray_tracing_pipeline`."""
        return RayTracer(self.device, raygen, miss, hit, callable, **options)

    def render_pass(
        self, target: Target, *, clear: Sequence[float] | None = (0, 0, 0, 1), label: str | None = None
    ) -> Pass:
        """Clears the colour to `clear` and the depth to 1. With `clear=None`, it keeps both."""
        return Pass(instance("render_pass", "target", target, Target), clear, label or f"draw {target.image.label}")
