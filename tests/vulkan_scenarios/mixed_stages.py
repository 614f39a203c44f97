"""Plain, tessellated, amplified and mesh draws in one pass."""

import numpy as np

from tests.vulkan_scenarios.common import same, zeros
from tests.vulkan_scenarios.geometry_shaders import RIBBONS, counting_pipeline, ribbon_pipeline
from tests.vulkan_scenarios.meshes import draw_meshes, mesh_pipeline
from tests.vulkan_scenarios.queries import results
from tests.vulkan_scenarios.sheets import Sheet, scene, vertices
from tests.vulkan_scenarios.tessellation import patch, patch_pipeline


def mixed(sheet):
    random, plain = np.random.default_rng(0), sheet.pipeline({})
    tessellated, ribbon, counting = patch_pipeline(sheet, "quads"), ribbon_pipeline(sheet), counting_pipeline(sheet)
    meshes = [mesh_pipeline(sheet, tasked=each) for each in (False, True)]
    with sheet.drawing():
        for mark, kind in enumerate(random.permutation(42) % 7):
            origin, depth = random.integers(-4, 44, 2), (2 * mark % 43 + 0.5) / 64
            if kind < 2:
                sheet.draw(plain, vertices(*((*at, depth, mark) for at in ((0, 0), (32, 0), (0, 16)))), origin=origin)
            elif kind < 4:
                rows = patch(origin, (20, 14), random.uniform(1, 30, 4), random.uniform(1, 30, 2), mark, depth)
                sheet.draw(tessellated if kind == 2 else counting, rows)
            elif kind == 4:
                sheet.draw(ribbon, vertices((*origin, depth, mark, 24, 9)), **RIBBONS["triangle_strip"])
            else:
                draw_meshes(sheet, meshes[kind - 5], (3, 1, 1), origin=origin, stride=(1, 2), numbers=(5, 60, 1, 1))
    return sheet.read()


@scene
def all_kinds_of_draw_blend_in_order(gpu):
    return mixed(Sheet(gpu))


@scene
def all_kinds_of_draw_hide_each_other(gpu):
    return mixed(Sheet(gpu, depth=True))


@scene
def statistics_count_each_stage(gpu):
    counted = "INPUT_ASSEMBLY_VERTICES INPUT_ASSEMBLY_PRIMITIVES GEOMETRY_SHADER_INVOCATIONS GEOMETRY_SHADER_PRIMITIVES"
    counted += " CLIPPING_INVOCATIONS TESSELLATION_CONTROL_SHADER_PATCHES TESSELLATION_EVALUATION_SHADER_INVOCATIONS"
    sheet = Sheet(gpu)
    pool = gpu.device.CreateQueryPool(queryType="PIPELINE_STATISTICS", queryCount=3, pipelineStatistics=counted)
    patches = np.concatenate([patch((0, 0), (8, 8), [level] * 4, [level] * 2) for level in (3, 0, 40)])
    draws = [
        (patch_pipeline(sheet, "quads"), patches),
        (counting_pipeline(sheet), patches),
        (ribbon_pipeline(sheet), vertices((0, 0, 0, 1, 10, 99), (0, 9, 0, 1, 8, 4))),
    ]
    gpu.device.ResetQueryPool(pool, 0, 3)
    with sheet.drawing() as commands:
        for query, draw in enumerate(draws):
            commands.CmdBeginQuery(pool, query, 0)
            sheet.draw(*draw, instances=2, **RIBBONS["triangle_strip"])
            commands.CmdEndQuery(pool, query)
    results(gpu, pool, 0, room := zeros((3, 7)), "WAIT")
    cells, ribbons = 2 * 2 * (3 * 3 + 40 * 40), 2 * (8 + 7 + 6 + 4 + 3 + 2)
    expected = [[24, 6, 0, 0, cells, 6], [24, 6, cells, 2 * cells, 2 * cells, 6], [4, 4, 12, ribbons, ribbons, 0]]
    same(room[:, :6], expected)
    # A point may be evaluated again for each triangle that uses it.
    assert all(2 * (4 * 4 + 41 * 41) <= each <= 3 * cells for each in room[:2, 6]) and room[2, 6] == 0
