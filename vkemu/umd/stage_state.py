"""From the execution modes of a pipeline's shaders to the packet that binds them."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypeVar

from vkemu.hw.spec import packets
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.shader_stages import PRE_RASTER_STAGES, Amplification, Domain, Extras, Spacing, Tessellation
from vkemu.hw.spec.stages import Stage
from vkemu.umd.compiler.interface import Interface
from vkemu.umd.compiler.stage_limits import DOMAINS, GEOMETRY_OUTPUTS, MESH_OUTPUTS, SPACINGS, WINDINGS
from vkemu.umd.vk import TessellationDomainOrigin

Interfaces: TypeAlias = Mapping[Stage, Interface]
_Meaning = TypeVar("_Meaning")

TESSELLATION_STAGES = Stage.TESSELLATION_CONTROL, Stage.TESSELLATION_EVALUATION
_PACKET_FIELDS = {
    each: each.name.lower().removeprefix("tessellation_") for each in (*PRE_RASTER_STAGES, Stage.FRAGMENT)
}


class ShaderStages:
    """What the shaders of a graphics pipeline say about the fixed-function units between them. They are checked."""

    def __init__(
        self, interfaces: Interfaces, patch_control_points: int | None, origin: TessellationDomainOrigin
    ) -> None:
        self._interfaces = interfaces
        self.before_raster = [each for each in PRE_RASTER_STAGES if each in interfaces]
        self.last = interfaces[self.before_raster[-1]]
        self.chooses_viewport = "ViewportIndex" in self.last.built_ins
        self.has_mesh = Stage.MESH in interfaces
        self.tessellation, self.tessellated_corners = Tessellation(), 0
        if Stage.TESSELLATION_CONTROL in interfaces:
            self._read_tessellation(patch_control_points, origin)
        # Of what is rasterised, or 0 if the topology says.
        self.corners = _chosen(self.last.modes, GEOMETRY_OUTPUTS | MESH_OUTPUTS, self.tessellated_corners)

    def _read_tessellation(self, patch_control_points: int | None, origin: TessellationDomainOrigin) -> None:
        control, evaluation = (self._interfaces[each].modes for each in TESSELLATION_STAGES)
        modes = control | evaluation
        domain = _chosen(modes, DOMAINS, Domain.TRIANGLES)
        self.tessellated_corners = 1 if "PointMode" in modes else 2 if domain is Domain.ISOLINES else 3
        is_clockwise = _chosen(modes, WINDINGS, False) != (origin is TessellationDomainOrigin.LOWER_LEFT)
        self.tessellation = Tessellation(
            input_vertices=patch_control_points or modes["OutputVertices"],
            output_vertices=modes["OutputVertices"],
            domain=domain,
            spacing=_chosen(modes, SPACINGS, Spacing.EQUAL),
            clockwise=is_clockwise and self.tessellated_corners == 3,
            point_mode="PointMode" in modes,
        )

    def packet(self, addresses: Mapping[Stage, int]) -> Packet:
        shaders = {field: addresses.get(stage, 0) for stage, field in _PACKET_FIELDS.items()}
        if self.before_raster == [Stage.VERTEX] and not self.chooses_viewport:
            return packets.SetShaders(vertex=shaders["vertex"], fragment=shaders["fragment"])
        extras = Extras(
            patch_outputs=_mask(self._interfaces.get(Stage.TESSELLATION_CONTROL, Interface()).patch_outputs),
            primitive_outputs=_mask(self.last.primitive_outputs),
            viewport=self.chooses_viewport,
            cull="CullPrimitiveEXT" in self.last.built_ins,
        )
        return packets.SetStages(
            **shaders, tessellation=self.tessellation, amplification=self._amplification(), extras=extras
        )

    def _amplification(self) -> Amplification:
        modes = self.last.modes
        if Stage.GEOMETRY in self._interfaces:
            return Amplification(
                corners=self.corners, invocations=modes["Invocations"], vertices=modes["OutputVertices"]
            )
        if not self.has_mesh:
            return Amplification()
        # A mesh shader's own workgroup memory starts where the payload that it declares ends.
        payload = min(self._interfaces.get(Stage.TASK, Interface()).payload_bytes, self.last.payload_bytes)
        return Amplification(
            corners=self.corners,
            vertices=modes["OutputVertices"],
            primitives=modes["OutputPrimitivesEXT"],
            payload_bytes=payload,
        )


def _chosen(modes: Mapping[str, int], meanings: Mapping[str, _Meaning], default: _Meaning) -> _Meaning:
    return next((meaning for name, meaning in meanings.items() if name in modes), default)


def _mask(locations: Iterable[int]) -> int:
    return sum(1 << each for each in locations)
