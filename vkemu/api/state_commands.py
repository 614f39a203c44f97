"""The commands that set dynamic state. But for viewports and scissors, the pipeline's `dynamic_state` must list it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from vkemu.api.base import member, whole_number
from vkemu.api.pass_commands import PassCommands
from vkemu.api.pipeline_state import checked_setting
from vkemu.api.recording import command
from vkemu.api.rectangles import checked_scissor, checked_scissors, checked_viewport, checked_viewports
from vkemu.hw.spec.shader_stages import MAX_VIEWPORTS
from vkemu.umd.pipeline_state import DepthBias, ShadingRate
from vkemu.umd.vk import (
    CompareOp,
    CullMode,
    FragmentShadingRateCombinerOp,
    FrontFace,
    PrimitiveTopology,
    StencilFace,
    StencilOp,
)
from vkemu.umd.vk import DynamicState as Dynamic

_BOTH = StencilFace.FRONT_AND_BACK


class StateCommands(PassCommands):
    def _unbind(self) -> None:
        super()._unbind()
        self._state_has_changed = False  # Since a draw last checked it.

    @command()
    def set_viewport(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        *,
        min_depth: float = 0.0,
        max_depth: float = 1.0,
        index: int = 0,
    ) -> None:
        """Until this is called, the viewport is each pass's area. A negative height flips y.

        A shader chooses among several by writing their `index` to `gl_ViewportIndex`.
        """
        viewport = checked_viewport(self.device, "set_viewport", (x, y, width, height, min_depth, max_depth))
        self._encoder.set_viewport(viewport, whole_number("set_viewport", "index", index, 0, MAX_VIEWPORTS - 1))

    @command()
    def set_scissor(self, x: int, y: int, width: int, height: int, *, index: int = 0) -> None:
        """Until this is called, the scissor is each pass's area. Each viewport has its own."""
        scissor = checked_scissor("set_scissor", (x, y, width, height))
        self._encoder.set_scissor(scissor, whole_number("set_scissor", "index", index, 0, MAX_VIEWPORTS - 1))

    @command()
    def set_viewports(self, viewports: Sequence[Sequence[float]]) -> None:
        """Replace them all. Each is (x, y, width, height), with or without two depths."""
        self._encoder.set_viewports(checked_viewports(self.device, "set_viewports", viewports))

    @command()
    def set_scissors(self, scissors: Sequence[Sequence[int]]) -> None:
        """Replace them all. Each is (x, y, width, height)."""
        self._encoder.set_scissors(checked_scissors("set_scissors", scissors))

    @command()
    def set_primitive_topology(self, topology: PrimitiveTopology) -> None:
        """It must be of the class of the pipeline's own: points, lines, triangles or patches."""
        self._set(Dynamic.PRIMITIVE_TOPOLOGY, topology)

    @command()
    def set_primitive_restart_enable(self, enable: bool) -> None:
        self._set(Dynamic.PRIMITIVE_RESTART_ENABLE, enable)

    @command()
    def set_rasterizer_discard_enable(self, enable: bool) -> None:
        self._set(Dynamic.RASTERIZER_DISCARD_ENABLE, enable)

    @command()
    def set_cull_mode(self, cull_mode: CullMode) -> None:
        self._set(Dynamic.CULL_MODE, cull_mode)

    @command()
    def set_front_face(self, front_face: FrontFace) -> None:
        self._set(Dynamic.FRONT_FACE, front_face)

    @command()
    def set_line_width(self, width: float) -> None:
        self._set(Dynamic.LINE_WIDTH, width)

    @command()
    def set_depth_bias_enable(self, enable: bool) -> None:
        self._set(Dynamic.DEPTH_BIAS_ENABLE, enable)

    @command()
    def set_depth_bias(self, *, constant_factor: float = 0.0, slope_factor: float = 0.0, clamp: float = 0.0) -> None:
        self._set(
            Dynamic.DEPTH_BIAS, DepthBias(constant_factor=constant_factor, slope_factor=slope_factor, clamp=clamp)
        )

    @command()
    def set_depth_test_enable(self, enable: bool) -> None:
        self._set(Dynamic.DEPTH_TEST_ENABLE, enable)

    @command()
    def set_depth_write_enable(self, enable: bool) -> None:
        self._set(Dynamic.DEPTH_WRITE_ENABLE, enable)

    @command()
    def set_depth_compare_op(self, compare_op: CompareOp) -> None:
        self._set(Dynamic.DEPTH_COMPARE_OP, compare_op)

    @command()
    def set_depth_bounds_test_enable(self, enable: bool) -> None:
        self._set(Dynamic.DEPTH_BOUNDS_TEST_ENABLE, enable)

    @command()
    def set_depth_bounds(self, min_depth: float, max_depth: float) -> None:
        self._set(Dynamic.DEPTH_BOUNDS, (min_depth, max_depth))

    @command()
    def set_stencil_test_enable(self, enable: bool) -> None:
        self._set(Dynamic.STENCIL_TEST_ENABLE, enable)

    @command()
    def set_stencil_op(
        self,
        *,
        compare_op: CompareOp = CompareOp.ALWAYS,
        fail_op: StencilOp = StencilOp.KEEP,
        depth_fail_op: StencilOp = StencilOp.KEEP,
        pass_op: StencilOp = StencilOp.KEEP,
        faces: StencilFace = _BOTH,
    ) -> None:
        self._set_faces(Dynamic.STENCIL_OP, (compare_op, fail_op, depth_fail_op, pass_op), faces)

    @command()
    def set_stencil_reference(self, reference: int, *, faces: StencilFace = _BOTH) -> None:
        self._set_faces(Dynamic.STENCIL_REFERENCE, reference, faces)

    @command()
    def set_stencil_compare_mask(self, mask: int, *, faces: StencilFace = _BOTH) -> None:
        self._set_faces(Dynamic.STENCIL_COMPARE_MASK, mask, faces)

    @command()
    def set_stencil_write_mask(self, mask: int, *, faces: StencilFace = _BOTH) -> None:
        self._set_faces(Dynamic.STENCIL_WRITE_MASK, mask, faces)

    @command()
    def set_blend_constants(self, constants: Sequence[float]) -> None:
        self._set(Dynamic.BLEND_CONSTANTS, constants)

    @command()
    def set_fragment_shading_rate(
        self,
        fragment_size: Sequence[int],
        *,
        combiner_ops: Sequence[FragmentShadingRateCombinerOp] = ShadingRate.combiner_ops,
    ) -> None:
        """As in a `ShadingRate`."""
        self._set(Dynamic.FRAGMENT_SHADING_RATE, ShadingRate(fragment_size, combiner_ops=combiner_ops))

    def _set_faces(self, state: Dynamic, value: object, faces: StencilFace) -> None:
        chosen = member(f"set_{state.name.lower()}", StencilFace, faces)
        self._set(state, value, [index for index, face in enumerate(_BOTH) if face in chosen])

    def _set(self, state: Dynamic, value: object, indices: Iterable[int] = (0,), call: str | None = None) -> None:
        checked = checked_setting(call or f"set_{state.name.lower()}", state, value)
        for index in indices:
            self._encoder.set_dynamic((state, index), checked)
        self._state_has_changed = True
