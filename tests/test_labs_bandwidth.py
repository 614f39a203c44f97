"""The labs on bandwidth and on moving a cost. Each checks its own results; these tests hold their directions."""

import pytest

from tests.labs import findings_of, run_lab
from vkemu.tools.labs import bindless, compression, gpu_driven, msaa
from vkemu.tools.labs.catalogue import Lab


def table_of(name):
    return findings_of(name).tables[0]


@pytest.mark.parametrize(
    ("name", "figures", "misses"),
    [("load-store", 2, 0), ("subpasses", 3, 0), ("msaa", 4, 0), ("compression", 3, 2), ("early-z", 3, 1)],
)
def test_the_published_figures_are_met_or_explained(name, figures, misses):
    found = Lab(name).published(findings_of(name))
    assert (len(found), sum(not each.agrees for each in found)) == (figures, misses)


def test_a_load_and_a_store_each_cost_a_tiler_an_attachment():
    table = table_of("load-store")
    for gpu, saving in ("mobile", 1), ("desktop", 0):
        both, cleared = table[gpu, "LOAD", "STORE"], table[gpu, "CLEAR", "STORE"]
        neither = table[gpu, "CLEAR", "DONT_CARE"]
        assert both["read"] - cleared["read"] == pytest.approx(saving, abs=0.06)
        assert cleared["written"] - neither["written"] == pytest.approx(saving, abs=0.06)
        assert (neither["cycles"] < 0.9 * both["cycles"]) == bool(saving)


def test_only_merged_subpasses_keep_the_g_buffer_out_of_memory():
    findings = findings_of("subpasses")
    written = {(row["gpu"], row["variant"]): row["bytes written"] for row in findings.rows()}
    assert written == pytest.approx(  # The result has 4 bytes, and the G-buffers 12 and 36.
        {(gpu, "two passes"): 16 for gpu in ("mobile", "desktop")}
        | {(gpu, "wide subpasses"): 40 for gpu in ("mobile", "desktop")}
        | {("mobile", "subpasses"): 4, ("desktop", "subpasses"): 16},
        rel=0.1,
    )
    assert [each.count("do not merge") for each in findings.conclusions] == [1, 2]


def test_a_wide_g_buffer_merges_in_a_larger_tile_memory():
    findings = run_lab("subpasses", "mobile", tile__subpass_bits=512)
    assert findings.tables[0]["mobile", "wide subpasses"]["bytes written"] == pytest.approx(4, rel=0.1)
    assert "do not merge" not in findings.conclusions[0]


def test_multisampling_is_free_of_traffic_only_when_resolved_on_the_tile():
    single, within, after, fog_within, fog_after = (table_of("msaa")["mobile", each] for each in msaa.VARIANTS)
    assert within["moved"] == pytest.approx(single["moved"], rel=0.05)
    assert [after[way] - within[way] for way in ("read", "written")] == pytest.approx([4, 4], rel=0.1)
    assert within["cycles"] < after["cycles"] and fog_within["cycles"] < fog_after["cycles"]
    single, within, *_ = (table_of("msaa")["desktop", each] for each in msaa.VARIANTS)
    assert (single["written"], within["written"]) == pytest.approx((1 + 1, 4 + 4 + 1), rel=0.05)


@pytest.mark.parametrize("gpu", compression.GPUS)
def test_a_smoother_picture_compresses_better(gpu):
    rows = [table_of("compression")[gpu, each] for each in ("panels", "gradient", "clouds", "noise")]
    assert [row["uncompressed"] for row in rows] == pytest.approx([4] * 4, rel=0.05)
    assert (
        rows[0]["compressed"]
        < rows[1]["compressed"]
        < rows[2]["compressed"]
        < rows[3]["compressed"]
        < rows[3]["uncompressed"]
    )
    assert rows[3]["compressed"] >= 3  # No codec can shorten three random bytes.


def test_a_tiler_skips_the_still_tiles_of_each_image_that_keeps_its_layout():
    findings, still = findings_of("compression"), (compression.SIDE - compression.MOVING) * compression.SIDE // 16**2
    assert [row["tiles skipped"] for row in findings.tables[1].rows] == [still, 2 * still, 0, 0]
    assert "On desktop, no tile is skipped" in findings.conclusions[-1]


def test_the_stated_cause_of_transaction_eliminations_miss_is_true(monkeypatch):
    monkeypatch.setattr(compression, "MOVING", round(0.8 * compression.SIDE))
    assert Lab("compression").published(run_lab("compression", "mobile"))[-1].agrees


def test_what_is_hidden_is_shaded_unless_order_or_the_tiler_spares_it():
    def shaded(gpu, shader):
        return [table_of("early-z")[gpu, shader, order]["shaded"] for order in ("far first", "near first")]

    covered, visible = shaded("desktop", "plain")
    assert (covered, visible) == pytest.approx((648_000 / 4, 440_640 / 4), rel=0.001)
    assert shaded("mobile", "plain") == [visible, visible]
    for gpu in "desktop", "mobile":
        assert shaded(gpu, "depth export") == [covered, covered]
        assert covered == shaded(gpu, "discard")[0] > shaded(gpu, "discard")[1] > visible


def test_bindless_textures_outgrow_the_tlb_and_then_the_descriptor_cache():
    table, reads = table_of("bindless"), bindless.WAVES * bindless.STEPS

    def thrashing(column):
        assert all(not 0.1 < row[column] / reads < 0.9 for row in table.rows)
        return {(row["variant"], row["textures"]) for row in table.rows if row[column] > reads / 2}

    assert thrashing("TLB misses") == {("bindless images", 48), ("bindless images", 192)}
    assert thrashing("descriptor misses") == {("bindless views", 192), ("bindless images", 192)}
    few, many = ([table[each, "desktop", count]["cycles"] for each in bindless.VARIANTS] for count in (16, 192))
    assert few[1] == pytest.approx(few[2], rel=0.02) and many[0] < many[1] < many[2]
    assert many[1] / many[0] > few[1] / few[0]


def test_larger_caches_take_away_what_a_large_working_set_adds_to_bindless(monkeypatch):
    monkeypatch.setattr(bindless, "WORKING_SETS", (192,))
    findings = run_lab("bindless", cache__descriptor__kib=32, tlb__entries=256)
    assert all("most reads hit" in each for each in findings.conclusions[:2])
    (table,), before = findings.tables, table_of("bindless")
    layers, _, images = (table[each, "desktop", 192]["cycles"] for each in bindless.VARIANTS)
    few_layers, _, few_images = (before[each, "desktop", 4]["cycles"] for each in bindless.VARIANTS)
    assert images - layers == pytest.approx(few_images - few_layers, rel=0.2)


def test_culling_on_the_gpu_moves_the_hosts_work_but_not_the_draws():
    table, sizes = table_of("gpu-driven"), [side**2 for side in gpu_driven.GRIDS]
    for size in sizes:
        everything, host, driven = (table[each, "desktop", size] for each in gpu_driven.VARIANTS)
        assert everything["draws"] == size == 4 * host["draws"] == 4 * driven["draws"]
        assert driven["host calls"] < host["draws"] < host["host calls"] and driven["cycles"] > host["cycles"]
    assert driven["cycles"] < everything["cycles"]
    assert len({(row["host calls"], row["packets"]) for row in table.rows if row["variant"] == "GPU culls"}) == 1


def test_shaders_are_compiled_in_frames_at_load_or_not_at_all():
    rows = table_of("shader-cache").rows
    assert {(row["pipelines"], row["cache"]): (row["at load"], row["in frames"], row["found"]) for row in rows} == {
        ("at first use", "empty"): (0, 4, 0),
        ("at first use", "filled"): (0, 0, 4),
        ("ahead of time", "empty"): (4, 0, 0),
        ("ahead of time", "filled"): (0, 0, 4),
    }


@pytest.mark.parametrize(("name", "gpu"), [("compression", "legacy"), ("gpu-driven", "mobile")])
def test_a_lab_gets_the_right_picture_on_a_gpu_that_is_not_its_own(name, gpu):
    assert all(each.startswith(f"On {gpu}, ") for each in run_lab(name, gpu).conclusions)
