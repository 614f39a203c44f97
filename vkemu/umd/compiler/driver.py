"""Runs the compiler's passes, in order."""

import math
from collections.abc import Callable, Mapping

from vkemu.hw.spec.binary import File
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.profile import Profile
from vkemu.umd.compiler.emit import CompiledShader, emit
from vkemu.umd.compiler.interface import Placement
from vkemu.umd.compiler.ir import Shader
from vkemu.umd.compiler.machine import Code
from vkemu.umd.compiler.passes.allocate_registers import allocate_registers
from vkemu.umd.compiler.passes.apply_layout import apply_layout
from vkemu.umd.compiler.passes.build_ssa import build_ssa
from vkemu.umd.compiler.passes.cancel_packing import cancel_packing
from vkemu.umd.compiler.passes.find_divergence import find_divergence
from vkemu.umd.compiler.passes.fold_constants import fold_constants
from vkemu.umd.compiler.passes.fuse_multiply_add import fuse_multiply_add
from vkemu.umd.compiler.passes.hold_loop_values import hold_loop_values
from vkemu.umd.compiler.passes.insert_waits import insert_waits
from vkemu.umd.compiler.passes.lifetimes import find_lifetimes
from vkemu.umd.compiler.passes.lower_control_flow import lower_control_flow
from vkemu.umd.compiler.passes.remove_dead_code import remove_dead_code
from vkemu.umd.compiler.passes.schedule import schedule
from vkemu.umd.compiler.passes.share_values import share_values
from vkemu.umd.compiler.passes.simplify_branches import simplify_branches
from vkemu.umd.compiler.passes.spill import RESERVED, spill

# These say whether they changed anything, and repeat until none does.
SIMPLIFICATIONS = (fold_constants, remove_dead_code, simplify_branches, share_values)
OPTIMISATIONS = (fuse_multiply_add, cancel_packing, remove_dead_code, schedule)
ANALYSES = (find_divergence, hold_loop_values)
MACHINE_PASSES = (lower_control_flow, spill, allocate_registers, insert_waits)
PASS_NAMES = (
    "translate",
    *dict.fromkeys(
        each.__name__
        for each in (apply_layout, build_ssa, *SIMPLIFICATIONS, *OPTIMISATIONS, *ANALYSES, *MACHINE_PASSES)
    ),
)


def compile_shader(
    shader: Shader,
    placements: Mapping[tuple[int, int], Placement],
    profile: Profile,
    *,
    optimise: bool = True,
    after_pass: Callable[[str, Shader | Code], None] = lambda name, state: None,
) -> CompiledShader:
    """Compile the front end's output, which this uses up. `placements` is by set and binding."""

    def run(step: Callable[..., bool | None], *arguments: object) -> bool:
        progress = step(shader, *arguments)
        after_pass(step.__name__, shader)
        return bool(progress)

    def lower(step: Callable[..., Code], *arguments: object) -> Code:
        code = step(*arguments)
        after_pass(step.__name__, code)
        return code

    after_pass("translate", shader)
    run(apply_layout, placements)
    run(build_ssa)
    while optimise and sum(map(run, SIMPLIFICATIONS)):
        pass
    for step in (*OPTIMISATIONS, *ANALYSES) if optimise else ANALYSES:
        run(step)
    code = lower(lower_control_flow, shader)
    lifetimes = find_lifetimes(code)
    fitted = lower(spill, shader, code, lifetimes, _register_limits(shader, profile))
    code = lower(allocate_registers, fitted, lifetimes if fitted is code else find_lifetimes(fitted))
    return emit(shader, lower(insert_waits, code))


def _register_limits(shader: Shader, profile: Profile) -> dict[File, int]:
    """All of a workgroup's waves must fit one core together."""
    waves_per_simd = math.ceil(math.prod(shader.interface.workgroup_size) / WAVE_LANES / profile.simds_per_core)
    share = max(profile.simd_registers // waves_per_simd, 2 * RESERVED)
    return {File.SCALAR: profile.scalar_registers, File.VECTOR: min(profile.vector_registers, share)}
