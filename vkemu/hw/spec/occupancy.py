"""What a compiled shader uses, and how many of its waves fit on a SIMD at once."""

from vkemu.hw.spec.binary import Program
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.stages import RAY_STAGES, WORKGROUP_STAGES


def occupancy(program: Program, profile: Profile) -> tuple[float, str]:
    """Waves on each SIMD, and what limits them. A workgroup's waves share one core, so they come and go together."""
    header, simds = program.header, profile.simds_per_core
    group = -(-header.workgroup_lanes // WAVE_LANES) if header.stage in WORKGROUP_STAGES else 1
    registers = round_up(max(header.vector_registers + header.payload_words, 1), profile.register_step)
    groups = {
        "wave slots": profile.wave_slots * simds // group,
        "vector registers": profile.simd_registers // registers * simds // group,
    }
    if header.shared_bytes:
        groups["workgroup memory"] = profile.core_shared_bytes // round_up(header.shared_bytes, profile.shared_step)
    limit = min(groups, key=lambda name: groups[name])
    return groups[limit] * group / simds, limit


def occupancy_statistics(program: Program, profile: Profile) -> dict[str, float | str]:
    waves, limit = occupancy(program, profile)
    return {"waves_per_simd": int(waves) if waves.is_integer() else waves, "occupancy_limited_by": limit}


def statistics(program: Program, profile: Profile) -> dict[str, float | str]:
    header, names = program.header, [each.opcode.name for each in program.instructions]
    return {
        "instructions": len(names),
        "code_bytes": len(program.encode()) - len(program.constants),
        "constant_bytes": len(program.constants),
        "scalar_registers": header.scalar_registers,
        "vector_registers": header.vector_registers,
        **({"payload_registers": header.payload_words} if header.stage in RAY_STAGES else {}),
        "spills": names.count("spill"),
        "reloads": names.count("reload"),
        "scratch_bytes_per_lane": 4 * header.scratch_words,
        "workgroup_memory_bytes": header.shared_bytes,
        **occupancy_statistics(program, profile),
    }
