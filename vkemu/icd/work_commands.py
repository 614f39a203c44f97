"""Draws and dispatches."""

import ctypes

import vkemu.api as vk
from vkemu.icd.dispatch import entry_point
from vkemu.icd.structures import Struct


@entry_point("vkCmdDraw")
def draw(commands: vk.CommandBuffer, count: int, instances: int, first: int, first_instance: int) -> None:
    commands.draw(count, instance_count=instances, first_vertex=first, first_instance=first_instance)


@entry_point("vkCmdDrawIndexed")
def draw_indexed(
    commands: vk.CommandBuffer, count: int, instances: int, first: int, offset: int, first_instance: int
) -> None:
    commands.draw_indexed(
        count, instance_count=instances, first_index=first, vertex_offset=offset, first_instance=first_instance
    )


def _spaced(packed: list[Struct], stride: int) -> list[Struct]:
    """The same array, whose elements are really `stride` bytes apart."""
    return [type(each).from_address(ctypes.addressof(packed[0]) + index * stride) for index, each in enumerate(packed)]


@entry_point("vkCmdDrawMultiEXT")
def draw_multi(
    commands: vk.CommandBuffer, draws: list[Struct], instances: int, first_instance: int, stride: int
) -> None:
    rows = [(each.firstVertex, each.vertexCount) for each in _spaced(draws, stride)]
    commands.draw_multi(rows, instance_count=instances, first_instance=first_instance)


@entry_point("vkCmdDrawMultiIndexedEXT")
def draw_multi_indexed(
    commands: vk.CommandBuffer,
    draws: list[Struct],
    instances: int,
    first_instance: int,
    stride: int,
    common_offset: ctypes.c_int32 | None,
) -> None:
    rows = [
        (each.firstIndex, each.indexCount, each.vertexOffset if common_offset is None else common_offset.value)
        for each in _spaced(draws, stride)
    ]
    commands.draw_multi_indexed(rows, instance_count=instances, first_instance=first_instance)


@entry_point("vkCmdDrawIndirect")
def draw_indirect(commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, count: int, stride: int) -> None:
    commands.draw_indirect(buffer, offset=offset, draw_count=count, stride=stride)


@entry_point("vkCmdDrawIndexedIndirect")
def draw_indexed_indirect(commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, count: int, stride: int) -> None:
    commands.draw_indexed_indirect(buffer, offset=offset, draw_count=count, stride=stride)


@entry_point("vkCmdDrawIndirectCount")
def draw_indirect_count(
    commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, counter: vk.Buffer, at: int, most: int, stride: int
) -> None:
    commands.draw_indirect_count(buffer, counter, max_draw_count=most, offset=offset, count_offset=at, stride=stride)


@entry_point("vkCmdDrawIndexedIndirectCount")
def draw_indexed_indirect_count(
    commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, counter: vk.Buffer, at: int, most: int, stride: int
) -> None:
    commands.draw_indexed_indirect_count(
        buffer, counter, max_draw_count=most, offset=offset, count_offset=at, stride=stride
    )


entry_point("vkCmdDrawMeshTasksEXT")(vk.CommandBuffer.draw_mesh_tasks)


@entry_point("vkCmdDrawMeshTasksIndirectEXT")
def draw_mesh_tasks_indirect(
    commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, count: int, stride: int
) -> None:
    commands.draw_mesh_tasks_indirect(buffer, offset=offset, draw_count=count, stride=stride)


@entry_point("vkCmdDrawMeshTasksIndirectCountEXT")
def draw_mesh_tasks_indirect_count(
    commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, counter: vk.Buffer, at: int, most: int, stride: int
) -> None:
    commands.draw_mesh_tasks_indirect_count(
        buffer, counter, max_draw_count=most, offset=offset, count_offset=at, stride=stride
    )


entry_point("vkCmdDispatch")(vk.CommandBuffer.dispatch)


@entry_point("vkCmdDispatchBase")
def dispatch_base(commands: vk.CommandBuffer, base_x: int, base_y: int, base_z: int, x: int, y: int, z: int) -> None:
    commands.dispatch(x, y, z, base=(base_x, base_y, base_z))


@entry_point("vkCmdDispatchIndirect")
def dispatch_indirect(commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int) -> None:
    commands.dispatch_indirect(buffer, offset=offset)
