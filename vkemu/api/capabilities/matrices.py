"""The products of matrices that the matrix unit offers."""

from typing import NamedTuple

from vkemu.hw.spec.matrices import MATRIX_SIDE
from vkemu.hw.spec.profile import Profile
from vkemu.umd.vk import ComponentType, Scope


class CooperativeMatrixProperties(NamedTuple):
    """An M x K matrix A, times a K x N matrix B, plus an M x N matrix C. The members are in Vulkan's order."""

    m_size: int
    n_size: int
    k_size: int
    a_type: ComponentType
    b_type: ComponentType
    c_type: ComponentType
    result_type: ComponentType
    saturating_accumulation: bool
    scope: Scope


def cooperative_matrix_properties(profile: Profile) -> tuple[CooperativeMatrixProperties, ...]:
    side, half = MATRIX_SIDE, ComponentType.FLOAT16
    return tuple(
        CooperativeMatrixProperties(side, side, side, half, half, sums, sums, False, Scope.SUBGROUP)
        for sums in (ComponentType.FLOAT32, half)
    )
