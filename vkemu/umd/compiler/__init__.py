"""The shader compiler: SPIR-V to the GPU's machine code. README.md beside this file is its guide."""

from collections.abc import Callable, Mapping

from vkemu.hw.spec.binary import File, Program
from vkemu.hw.spec.profile import Profile
from vkemu.umd.compiler.emit import emit
from vkemu.umd.compiler.interface import Placement
from vkemu.umd.compiler.ir import Shader
from vkemu.umd.compiler.passes.allocate_registers import allocate_registers
from vkemu.umd.compiler.passes.apply_layout import apply_layout
from vkemu.umd.compiler.passes.build_ssa import build_ssa
from vkemu.umd.compiler.passes.find_divergence import find_divergence
from vkemu.umd.compiler.passes.fold_constants import fold_constants
from vkemu.umd.compiler.passes.fuse_multiply_add import fuse_multiply_add
from vkemu.umd.compiler.passes.hold_loop_values import hold_loop_values
from vkemu.umd.compiler.passes.lower_control_flow import lower_control_flow
from vkemu.umd.compiler.passes.remove_dead_code import remove_dead_code
from vkemu.umd.compiler.passes.share_values import share_values
from vkemu.umd.compiler.passes.simplify_branches import simplify_branches

# These say whether they changed anything, and repeat until none does.
OPTIMISATIONS = (fold_constants, remove_dead_code, simplify_branches, share_values)
FINAL_PASSES = (fuse_multiply_add, remove_dead_code, find_divergence, hold_loop_values)


def compile_shader(
    shader: Shader,
    placements: Mapping[tuple[int, int], Placement],
    profile: Profile,
    *,
    after_pass: Callable[[str, Shader], None] = lambda name, shader: None,
) -> Program:
    """Compile the front end's output, which this uses up. `placements` is by set and binding."""

    def run(step: Callable[[Shader], bool | None]) -> bool:
        progress = step(shader)
        after_pass(step.__name__, shader)
        return bool(progress)

    apply_layout(shader, placements)
    run(build_ssa)
    while sum(map(run, OPTIMISATIONS)):
        pass
    for step in FINAL_PASSES:
        run(step)
    code = lower_control_flow(shader)
    limits = {File.SCALAR: profile.scalar_registers, File.VECTOR: profile.vector_registers}
    return emit(shader, code, allocate_registers(code, limits))
