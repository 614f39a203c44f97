"""A render pass in a command buffer of its own: recorded once, submitted any number of times."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from vkemu import api as vk
from vkemu.api.base import instance, items
from vkemu.rhi.bindings import Bindings, bind
from vkemu.rhi.mesh import Mesh
from vkemu.rhi.program import Program
from vkemu.rhi.targets import Target


class Pass:
    """It draws to a target, or to a framebuffer of your own, for which `clear` has each attachment's value.

    `commands` is inside the pass until the first `submit`, and takes any of the API's commands.
    """

    def __init__(self, target: Target | vk.Framebuffer, clear: Sequence[Any] | None, label: str) -> None:
        if isinstance(target, Target):
            load_op = vk.AttachmentLoadOp.LOAD if clear is None else vk.AttachmentLoadOp.CLEAR
            clear, target = target._clear_values(clear), target._framebuffer(load_op)
        self.framebuffer, self._subpass = instance("Pass", "target", target, vk.Framebuffer), 0
        self._pipeline: vk.Pipeline | None = None
        self._mesh: Mesh | None = None
        self._bindings: Bindings | None = None
        self._is_open = True
        self.commands = target.device.create_command_buffer(label=label)
        self.commands.begin()
        # Earlier passes may have drawn what this one samples, or may still be sampling its target.
        self.commands.pipeline_barrier(vk.MemoryBarrier())
        self.commands.begin_render_pass(target, clear_values=clear or ())

    def bind(
        self, program: Program, mesh: Mesh | None = None, *, bindings: Bindings | None = None, push: Any = None
    ) -> None:
        """All that `draw` does before it draws, for a draw of your own on `commands`."""
        instance("draw", "program", program, Program)
        if mesh is not None:
            instance("draw", "mesh", mesh, Mesh)
        commands, pipeline = self.commands, program.pipeline(self.framebuffer.render_pass, mesh, self._subpass)
        if pipeline is not self._pipeline:
            commands.bind_pipeline(pipeline)
            self._pipeline, self._bindings = pipeline, None
        if pipeline.layout.set_layouts and self._bindings != (bindings or {}):
            bind(commands, pipeline, bindings or {})
            self._bindings = {
                key: each.copy() if isinstance(each, list) else each for key, each in (bindings or {}).items()
            }
        if mesh and mesh is not self._mesh:
            commands.bind_vertex_buffers(mesh.vertices)
            if mesh.indices:
                commands.bind_index_buffer(mesh.indices)
            self._mesh = mesh
        if push is not None:
            commands.push_constants(push)

    def draw(
        self,
        program: Program,
        mesh: Mesh | None = None,
        *,
        count: int | None = None,
        instances: int = 1,
        groups: int | Sequence[int] | None = None,
        bindings: Bindings | None = None,
        push: Any = None,
        label: str | None = None,
    ) -> None:
        """Draw a mesh, or `count` vertices without one. `bindings` fill set 0, and `push` is the push constants.

        A program with a mesh shader takes none of `mesh`, `count` and `instances`, but `groups`: up to three numbers.
        `label` names the draw in traces, reports and messages.
        """
        if instance("draw", "program", program, Program)._has_mesh_shader:
            counts = items("draw", "groups", groups) if isinstance(groups, Iterable) else (groups,)
            if groups is None or not 1 <= len(counts) <= 3 or (mesh, count, instances) != (None, None, 1):
                raise vk.ValidationError(
                    "draw: the program has a mesh shader. Give it one to three numbers as groups, "
                    "and no mesh, count or instances."
                )
        elif groups is not None:
            raise vk.ValidationError("draw: groups is for a program with a mesh shader. Give a mesh or a count.")
        elif count is None and mesh is None:
            raise vk.ValidationError("draw: give it a mesh, or a count of vertices.")
        self.bind(program, mesh, bindings=bindings, push=push)
        draw = self.commands.draw_indexed if mesh and mesh.indices else self.commands.draw
        with self.commands.debug_label(label) if label else nullcontext():
            if groups is None:
                draw(mesh.count if mesh and count is None else count or 0, instance_count=instances)
            else:
                self.commands.draw_mesh_tasks(*counts)

    def next_subpass(self) -> None:
        self.commands.next_subpass()
        self._subpass += 1

    def submit(self, **order: Any) -> vk.Fence:
        """Start the pass. The first call ends its recording. `order` goes to `Queue.submit`, as `wait` and `signal`."""
        if self._is_open:
            self.commands.end_render_pass()
            self.commands.end()
            self._is_open = False
        return self.framebuffer.device.queue.submit(self.commands, **order)
