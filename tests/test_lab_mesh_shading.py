"""The mesh-shading lab: its counts against arithmetic, and the directions of its costs."""

import pytest

from tests.labs import findings_of
from vkemu.tools.labs import mesh_shading as lab

TRIANGLES = 2 * lab.SIDE**2


@pytest.fixture(params=lab.GPUS)
def gpu(request):
    return request.param


def test_a_meshlet_shades_its_border_again_and_indices_depend_on_their_order(gpu):
    reuse = findings_of("mesh-shading").tables[0]
    for name in lab.SIZES:
        rows, columns = lab.WAYS[name].cells
        vertices = (rows + 1) * (columns + 1) * TRIANGLES // (2 * rows * columns)
        assert reuse[gpu, name]["vertices exported"] == vertices
        assert reuse[gpu, name]["shaded a triangle"] == round(vertices / TRIANGLES, 2)
    good, bad, meshlets = (reuse[gpu, name] for name in (lab.INDEXED, lab.SHUFFLED, lab.MESHLETS))
    assert 0.5 < good["shaded a triangle"] < meshlets["shaded a triangle"] < bad["shaded a triangle"] / 4
    assert bad["cycles"] > 1.2 * max(good["cycles"], meshlets["cycles"])
    assert (bad["parameter KiB"] > good["parameter KiB"] > 0) == (gpu == "mobile")


def test_outputs_and_payload_crowd_out_waves(gpu):
    room = findings_of("mesh-shading").tables[1]
    for light, heavy in (lab.MESHLETS, lab.WIDE_MESHLETS), (lab.TASK, lab.HEAVY_TASK):
        assert room[gpu, heavy]["resident waves"] < 0.7 * room[gpu, light]["resident waves"]
        assert room[gpu, heavy]["cycles"] > 1.2 * room[gpu, light]["cycles"]
    assert room[gpu, lab.WIDE_MESHLETS]["cycles"] > room[gpu, lab.WIDE_INDEXED]["cycles"]


def test_a_task_shader_pays_only_if_it_culls(gpu):
    culling = findings_of("mesh-shading").tables[2]
    front, whole, close = (culling[view, gpu, lab.TASK] for view in lab.VIEWS)
    assert front["mesh workgroups"] == TRIANGLES // 98 > whole["mesh workgroups"] > 8 * close["mesh workgroups"] > 0
    slower = [culling[view, gpu, lab.TASK]["cycles"] > culling[view, gpu, lab.MESHLETS]["cycles"] for view in lab.VIEWS]
    assert slower == [True, False, False]
    assert culling["whole ball", gpu, lab.OWN_CULLING]["triangles to set-up"] == TRIANGLES // 2
