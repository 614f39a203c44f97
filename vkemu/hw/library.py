"""All the host code that the device runs, and the table that finds it. One library serves the process."""

import ctypes
import importlib
import threading
from collections.abc import Callable
from functools import cache, cached_property

from vkemu.hw.jit import loader
from vkemu.hw.jit.loader import Recipe
from vkemu.hw.memory.host import HostStruct
from vkemu.hw.records.common import ROUTINE_TABLE_SLOTS, RoutineEntry, RoutineKind, RoutineTable, Services, Unit
from vkemu.hw.records.draws import BlendKey, ExportKey, InterpolateKey, LateKey, ResolveKey, ScanKey, SpreadKey
from vkemu.hw.records.rays import TraversalKey
from vkemu.hw.records.shader_core import DecoderKey, TextureKey
from vkemu.hw.spec.binary import ShaderHeader
from vkemu.hw.spec.layout import Struct
from vkemu.hw.spec.packet import Header
from vkemu.hw.spec.state import VertexLayout

# Modules are named here, not imported: with a warm cache, neither they nor numba are ever loaded.
UNITS = {
    "span": "memory.mmu",
    "borrow": "memory.mmu",
    "invalidate_tlb": "memory.mmu",
    "transfer": "memory.mmu",
    "transfer_lanes": "memory.mmu",
    "report_fault": "memory.mmu",
    "run_commands": "command.processor",
    "has_arrived": "command.waits",
    "run_pass_packet": "command.passes",
    "add_draw": "command.draws",
    "bind_pipeline": "command.pipeline",
    "bind_dispatch": "command.shaders",
    "find_routine": "command.routine_table",
    "run_transfer": "copy_unit",
    "build_structure": "rt.builder",
    "write_leaves": "rt.build_leaves",
    "split_run": "rt.build_splits",
    "copy_structure": "rt.structure_copies",
    "run_geometry": "geometry.unit",
    "bind_stages": "command.stages",
    "stage_strip": "stages.staging",
    "run_first_stages": "stages.staging",
    "distribute": "stages.staging",
    "run_control": "stages.tessellation",
    "run_patch_slice": "stages.tessellation",
    "count_tessellated": "geometry.tessellator",
    "tessellate": "geometry.tessellator",
    "run_vertex_slice": "stages.geometry_shader",
    "run_geometry_shader": "stages.geometry_shader",
    "run_tasks": "stages.mesh",
    "run_mesh_slice": "stages.mesh",
    "export_primitives": "stages.export",
    "clip_primitive": "geometry.clipper",
    "set_up_triangles": "raster.setup",
    "set_up_shapes": "raster.shapes",
    "run_immediate": "backend.immediate",
    "place_chunks": "backend.tiler",
    "write_chunks": "backend.tiler",
    "run_tiles": "backend.tiler",
    "open_tile": "backend.tiles",
    "draw_tile": "backend.draw_tile",
    "pass_quads_on": "backend.draw_tile",
    "shade_quads": "backend.shading",
    "bind_coarse": "command.coarse_state",
    "shade_coarse": "backend.coarse_shading",
    "shade_visible": "backend.hidden_surfaces",
    "fill_blocks": "backend.tile_memory",
    "measure_depth": "backend.tile_memory",
    "store_blocks": "backend.tile_memory",
    "put_blocks": "backend.operations",
    "expand_surface": "backend.expand",
    "encode_deltas": "backend.delta_codec",
    "decode_deltas": "backend.delta_codec",
    "read_tap": "shader.surface_cache",
    "fill_buffer_entry": "shader.descriptor_cache",
    "fill_texture_entry": "shader.descriptor_cache",
    "load_uniform": "shader.descriptor_cache",
    "run_compute": "shader.workgroups",
    "bind_rays": "rt.launch",
    "run_rays": "rt.launch",
    "access_global": "shader.lane_by_lane",
    "run_atomic": "shader.lane_by_lane",
}
_TIMED_MODULES = {
    "memory.caches": "load_sector store_sector flush_cache invalidate_cache find_dirty_bytes publish_bytes",
    "memory.core_tlb": "find_translation",
    "memory.ledger": "open_ledger_page note_read note_write record_finding",
    "memory.scratch": "access_scratch",
    "memory.timed_port": "access_sector land_store check_plain timed_span timed_borrow timed_transfer "
    "timed_transfer_lanes fetch_node",
    "timing.logs": "append_entry log_tally",
    "timing.rates": "charge charge_tally",
    "timing.probes": "account begin_group begin_wave enter_block end_access end_wave",
    "timing.scheduler": "run_simd start_wave wake_waves",
    "timing.launcher": "run_launcher land_stores finish_items",
    "timing.dispatcher": "run_item begin_own_item end_own_item run_cores advance settle make_room count_empty_cycles",
}
_INSPECTION_MODULES = {
    "inspection.map_taps": "tap_scan tap_interpolate tap_traversal",
    "inspection.core_taps": "tap_begin_wave tap_run_simd tap_finish_items",
    "inspection.readback": "read_blocks copy_tile",
}
UNITS |= {name: module for module, names in (_TIMED_MODULES | _INSPECTION_MODULES).items() for name in names.split()}
_SHARED_ROUTINES = {"load_buffer": "shader.buffer_routines", "store_buffer": "shader.buffer_routines"}
_SHARED_ROUTINES["find_equations"] = "raster.equations"
_GENERATORS: dict[RoutineKind, tuple[str, type[Struct]]] = {
    RoutineKind.VERTEX_FETCH: ("geometry.vertex_fetch", VertexLayout),
    RoutineKind.VERTEX_EXPORT: ("geometry.vertex_export", ExportKey),
    RoutineKind.SCAN: ("raster.scan", ScanKey),
    RoutineKind.INTERPOLATE: ("raster.interpolate", InterpolateKey),
    RoutineKind.INTERPOLATE_COARSE: ("raster.interpolate_coarse", InterpolateKey),
    RoutineKind.SPREAD: ("backend.spread", SpreadKey),
    RoutineKind.LATE_TESTS: ("backend.late_tests", LateKey),
    RoutineKind.BLEND: ("backend.blend", BlendKey),
    RoutineKind.RESOLVE: ("backend.resolve", ResolveKey),
    RoutineKind.TEXTURE: ("shader.texture_unit", TextureKey),
    RoutineKind.BLOCK_DECODER: ("shader.blocks.decoder", DecoderKey),
    RoutineKind.BLITTER: ("blitter", Header),
    RoutineKind.TRAVERSAL: ("rt.traversal", TraversalKey),
}


def native(address: int, argument_count: int) -> Callable[..., int]:
    """A callable for host code. It runs without the GIL."""
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * argument_count)(address)


def fixed_recipes() -> dict[str, Recipe]:
    """The code that does not depend on state."""

    def unit(name: str, module: str) -> Recipe:
        def generate() -> str:
            from vkemu.hw.jit.kernel import unit_ir

            return unit_ir(getattr(importlib.import_module(module), name))

        title = f"the hardware's {module.removeprefix('vkemu.hw.')}.{name}"
        return Recipe(title, module, b"", generate, suits_any_cpu=True)

    def shared(name: str, module: str) -> Recipe:
        return Recipe(
            f"the {name} routine", module, b"", lambda: getattr(importlib.import_module(module), f"generate_{name}")()
        )

    recipes = {name: unit(name, f"vkemu.hw.{module}") for name, module in UNITS.items()}
    return recipes | {name: shared(name, f"vkemu.hw.{module}") for name, module in _SHARED_ROUTINES.items()}


def routine_recipe(kind: RoutineKind, key: bytes) -> Recipe:
    """An illegal key raises ValueError, here or when the recipe generates."""
    if kind is RoutineKind.UNIT:
        return fixed_recipes()[Unit(key[0]).name.lower()]
    if kind in (RoutineKind.SHADER, RoutineKind.TIMED_SHADER):
        module, is_timed = "vkemu.hw.shader.translator", kind is RoutineKind.TIMED_SHADER
        title = ShaderHeader.decode(key).stage.a_shader + (" for timed mode" if is_timed else "")
        return Recipe(title, module, key, lambda: importlib.import_module(module).translate(key, is_timed=is_timed))
    module, state = f"vkemu.hw.{_GENERATORS[kind][0]}", _GENERATORS[kind][1].decode(key)
    title = f"the {kind.name.lower().replace('_', ' ')} routine for new state"
    return Recipe(title, module, key, lambda: importlib.import_module(module).generate(state))


class Library:
    def __init__(self) -> None:
        self.routines: dict[tuple[RoutineKind, bytes], int] = {}
        self.refusal = ""  # Why the latest illegal key was refused.
        self._lock, self._units = threading.Lock(), dict[str, int]()
        self._table = HostStruct(RoutineTable)
        self._entries: list[ctypes.Array[ctypes.c_char]] = []
        self._callback = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)(self._build_routine)
        self.addresses = {
            name: loader.load(recipe) for name, recipe in fixed_recipes().items() if name in Services.FIELDS
        }
        self.addresses["routine_table"] = self._table.address
        self.addresses["build_routine"] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.services = tuple(self.addresses[name] for name in Services.FIELDS)

    @cached_property
    def timed_services(self) -> tuple[int, ...]:
        """`services`, with those of the timed port in place of the fast one's."""
        return tuple(
            self.unit(f"timed_{name}") if f"timed_{name}" in UNITS else self.addresses[name] for name in Services.FIELDS
        )

    def unit(self, name: str) -> int:
        """The address of a unit that the engine starts. It is compiled when it is first asked for."""
        if name not in self._units:
            self._units[name] = loader.load(fixed_recipes()[name])
        return self._units[name]

    def key_of(self, routine: int) -> bytes:
        """The state or the binary that a routine was made for."""
        with self._lock:
            return next(key for (_, key), address in self.routines.items() if address == routine)

    def _build_routine(self, kind: int, key_address: int, size: int, slot: int) -> int:
        """Called from native code when the table lacks a key. `slot` is where the search ended."""
        key = RoutineKind(kind), ctypes.string_at(key_address, size)
        with self._lock:
            if key not in self.routines:
                try:
                    self.routines[key] = loader.load(routine_recipe(*key))
                except Exception as error:  # It must not unwind into native code; the caller faults instead.
                    self.refusal = str(error) if isinstance(error, ValueError) else repr(error)
                    return 0
                self._publish(key, slot)
            return self.routines[key]

    def _publish(self, key: tuple[RoutineKind, bytes], slot: int) -> None:
        if len(self._entries) >= ROUTINE_TABLE_SLOTS // 2:
            return  # Further routines are found through Python: slowly, but rightly.
        entry = RoutineEntry(kind=key[0], key_size=len(key[1]), function=self.routines[key])
        self._entries.append(ctypes.create_string_buffer(entry.encode() + key[1]))
        slots = self._table.fields["slots"]
        while slots[slot]:
            slot = (slot + 1) % ROUTINE_TABLE_SLOTS
        slots[slot] = ctypes.addressof(self._entries[-1])


_creation = threading.Lock()


def library() -> Library:
    with _creation:
        return _library()


@cache
def _library() -> Library:
    return Library()
