"""Ray tracing pipelines: the six stages, binding tables, recursion, libraries and their validation."""

import numpy as np
import pytest

import vkemu as vk
from tests import rays as rt
from tests.commands import run_cli
from tests.rays import Mesh, Placed, Scene, lone, make_rays

HEAD = """
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Results { uint results[]; };
#define I gl_LaunchIDEXT.x
#define TRACE(flags, offset, miss, z, at) \\
    traceRayEXT(scene, flags, 0xFF, offset, 0, miss, vec3(.25, .25, z), 0, vec3(0, 0, 1), 99, at)
"""
OUT, IN = "layout(location = 0) rayPayloadEXT uint value;", "layout(location = 0) rayPayloadInEXT uint value;"
DATA_OUT, DATA_IN = (f"layout(location = 0) callableData{way}EXT uint data;" for way in ("", "In"))
SUFFIXES = {"raygen": "rgen", "miss": "rmiss", "callable": "rcall"}
SUFFIXES |= {"closest_hit": "rchit", "any_hit": "rahit", "intersection": "rint"}
WALLS = [[(0, 0, z), (0, 1, z), (1, 0, z)] for z in range(1, 41)]
BOX = [Placed(Mesh([(np.float32([(0, 0, 5, 4)]), False)]))]


def main(body, declarations=""):
    return f"{declarations}\nvoid main() {{ {body} }}"


def raygen(flags=0, offset=0, miss=0, z=0):
    return {"raygen": main(f"value = 1; TRACE({flags}, {offset}, {miss}, {z}, 0); results[I] = value;", OUT)}


def sets(number, stage="miss"):
    return {stage: main(f"value = {number};", IN)}


STORES = {"miss": main("results[I] = 2;")}


class Bench:
    def __init__(self, device, glsl):
        self.device, self.glsl = device, glsl
        kinds = vk.DescriptorType.ACCELERATION_STRUCTURE, vk.DescriptorType.STORAGE_BUFFER
        bindings = device.create_descriptor_set_layout([vk.DescriptorBinding(*each) for each in enumerate(kinds)])
        self.layout = device.create_pipeline_layout(set_layouts=[bindings])

    def group(self, texts):
        shaders = {
            name: rt.ray_shader(self.device, self.glsl, SUFFIXES[name], HEAD + each) for name, each in texts.items()
        }
        return vk.ShaderGroup(**shaders)

    def pipeline(self, *groups, **options):
        return self.device.create_ray_tracing_pipeline(
            list(map(self.group, groups)), **{"layout": self.layout} | options
        )

    def run(self, pipeline, instances=None, extent=(32,), before=lambda commands: None, **records):
        """Without `records`, each table has the groups of its kind, in order."""
        device, scene, own = self.device, Scene(self.device, lone(WALLS) if instances is None else instances), {}
        for index, group in enumerate(pipeline.groups):
            own.setdefault(next((each for each in list(SUFFIXES)[:3] if getattr(group, each)), "hit"), []).append(index)
        tables = {
            name: pipeline.create_binding_table(each) if isinstance(each, list) else each
            for name, each in (own | records).items()
        }
        results = rt.storage(device, np.zeros(max(np.prod(extent), 1), np.uint32))
        with device.create_command_buffer().record() as commands:
            rt.bind(commands, pipeline, [scene.top, results])
            if before(commands) != "indirectly":
                commands.trace_rays(*extent, **tables)
            else:
                commands.trace_rays_indirect(rt.storage(device, np.uint32([9, *extent])), offset=4, **tables)
            commands.pipeline_barrier(rt.TO_HOST)
        device.queue.submit(commands).wait()
        return results.read(np.uint32).tolist()


@pytest.fixture(params=["fast", "timed"])
def bench(request, glsl):
    with vk.Device(timed=request.param == "timed", hazards="raise") as device:
        yield Bench(device, glsl)
        assert not device.stale_reads
        assert not device.counters().get("scheduler.early_reads")


@pytest.fixture
def fast(device, glsl):
    return Bench(device, glsl)


@pytest.mark.parametrize("how", ["directly", "indirectly"])
@pytest.mark.parametrize("extent", [(1, 1, 1), (70, 1, 1), (9, 5, 3), (1, 37, 1), (33, 1, 2), (0, 4, 1)])
def test_each_launch_id_runs_once(bench, extent, how):
    body = """uvec3 id = gl_LaunchIDEXT, size = gl_LaunchSizeEXT;
        atomicAdd(results[id.x + size.x * (id.y + size.y * id.z)], id.x + 100 * id.y + 10000 * (id.z + 10 * size.z));"""
    x, y, z = (each.ravel() for each in np.mgrid[: extent[2], : extent[1], : extent[0]][::-1])
    found = bench.run(bench.pipeline({"raygen": main(body)}), extent=extent, before=lambda commands: how)
    assert found == ((x + 100 * y + 10000 * (z + 10 * extent[2])).tolist() or [0])


def test_lanes_go_to_the_shaders_that_their_records_name(bench):
    with_data = main("value = 100 + data[I % 2];", IN + "layout(shaderRecordEXT) buffer Record { uint data[2]; };")
    pipeline = bench.pipeline(
        raygen(offset="I % 4 + 16", miss="I % 3 + 0x10000", z="I < 16 ? 0 : 50"),
        *(sets(2), sets(3), sets(4, "closest_hit"), {"closest_hit": with_data}),
    )
    found = bench.run(pipeline, miss=[2, None, 1], hit=[(4, np.uint32([5, 6])), 3, None, (4, np.uint32([7, 8]))])
    assert found == [105, 4, 1, 108] * 4 + [[3, 1, 2][lane % 3] for lane in range(16, 32)]
    counters = bench.device.counters()
    assert [counters[f"ray.{name}"] for name in ("closest_hit_waves", "closest_hit_lanes")] == [2, 12]
    assert [counters[f"ray.{name}"] for name in ("miss_waves", "miss_lanes", "raygen_waves")] == [2, 10, 1]


def test_a_stride_of_zero_repeats_a_record_and_no_table_has_no_shaders(bench):
    pipeline = bench.pipeline(raygen(offset="I % 16", z="I % 2 * 50"), sets(4, "closest_hit"))
    assert bench.run(pipeline, hit=pipeline.create_binding_table([1])._replace(stride=0)) == [4, 1] * 16


def test_the_closest_hit_shader_can_be_skipped(bench):
    flags = "I % 2 * gl_RayFlagsSkipClosestHitShaderEXT"
    pipeline = bench.pipeline(raygen(flags, z="I / 16 * 50"), sets(2), sets(4, "closest_hit"))
    assert bench.run(pipeline) == [4, 1] * 8 + [2] * 16


@pytest.mark.parametrize(("option", "expected"), [("skip_triangles", 2), ("skip_boxes", 4)])
def test_a_pipeline_can_skip_a_kind_of_primitive(bench, option, expected):
    assert bench.run(bench.pipeline(raygen(), sets(2), sets(4, "closest_hit"), **{option: True})) == [expected] * 32


def test_a_miss_shader_sees_its_ray(bench):
    body = """value = uint(gl_WorldRayOriginEXT.z + 100 * gl_WorldRayDirectionEXT[I % 3] + gl_RayTminEXT)
        + 1000 * uint(gl_RayTmaxEXT) + 100000 * gl_IncomingRayFlagsEXT;"""
    found = bench.run(bench.pipeline(raygen(5, z="50 + I"), {"miss": main(body, IN)}, skip_boxes=True))
    assert found == [599_050 + lane + 100 * (lane % 3 == 2) for lane in range(32)]


def test_the_cull_mask_is_the_ray_s_eight_bits(bench):
    trace = "traceRayEXT(scene, 0, 0x100 + I, 0, 0, 0, vec3(.25), 0, vec3(0, 0, 1), 99, 0); results[I] = value;"
    declarations = f"#extension GL_EXT_ray_cull_mask : require\n{IN}"
    miss, hit = (main(f"value = {base} + gl_CullMaskEXT;", declarations) for base in (1000, 2000))
    pipeline = bench.pipeline({"raygen": main(trace, OUT)}, {"miss": miss}, {"closest_hit": hit})
    assert bench.run(pipeline) == [1000, *range(2001, 2032)]


def test_an_any_hit_shader_ignores_accepts_or_ends_the_search(bench):
    any_hit = (
        "value += 1000; if (I == 0 || (I == 1 && gl_HitTEXT < 7)) ignoreIntersectionEXT; if (I == 2) terminateRayEXT;"
    )
    hit = {"any_hit": main(any_hit, IN), "closest_hit": main("value += uint(gl_HitTEXT);", IN)}
    found = bench.run(bench.pipeline(raygen(), hit), lone(WALLS, opaque=False), extent=(3,))
    assert (found[0], found[1] % 1000, found[2] // 1000) == (40_001, 1 + 7, 1)
    assert bench.device.counters()["ray.any_hit_lanes"] == sum(each // 1000 for each in found)


def test_an_intersection_shader_learns_what_became_of_its_reports(bench):
    attributes = "struct Marks { uint first; uvec3 rest; }; hitAttributeEXT Marks marks;"
    reports = """float places[] = {8.0, 9.0, 100.0, 6.0, 7.0, 7.0, -1.0, 5.0};
        for (uint n = 0; n < 8; n++) {
            marks = Marks(n, uvec3(n + 10, n + 20, n + 30));
            results[32 + I] |= uint(reportIntersectionEXT(places[n], 40 + n)) << n;
            results[64 + I] = uint(gl_RayTmaxEXT);
        }"""
    any_hit = """if (marks.first == 3 || gl_HitKindEXT == 47) ignoreIntersectionEXT;
        if (I == 1 && gl_HitTEXT == 7) terminateRayEXT;"""
    group = {
        "intersection": main(reports, attributes),
        "any_hit": main(any_hit, attributes),
        "closest_hit": main(
            "value = marks.rest[I % 3] + 100 * gl_HitKindEXT + 10000 * uint(gl_HitTEXT);", attributes + IN
        ),
    }
    flags = "I == 2 ? gl_RayFlagsOpaqueEXT : I == 3 ? gl_RayFlagsTerminateOnFirstHitEXT : 0"
    shaders = {"raygen": raygen(flags)["raygen"].replace("{ value", "{ if (I > 3) return; value")}
    found = np.reshape(bench.run(bench.pipeline(shaders, group), BOX, extent=(96,)), (3, 32))[:, :4]
    assert found.tolist() == [[74_515, 74_424, 54_737, 84_010], [0b110001, 0b1, 0b10001001, 0], [7, 8, 5, 0]]


def bouncing(depth):
    """Each wall traces on to the next with a payload of its own, and then adds to its caller's."""
    body = f"""uint before = value;
        deeper = uvec2(value + 1, 7);
        if (value < {depth}) TRACE(0, 0, 0, gl_WorldRayOriginEXT.z + 1, 1);
        value = deeper.x + (value == before && deeper.y == 7 ? uint(gl_WorldRayOriginEXT.z + gl_HitTEXT) : 999999);"""
    return raygen(), {"closest_hit": main(body, IN + "layout(location = 1) rayPayloadEXT uvec2 deeper;")}


def test_recursion_to_the_limit_keeps_each_level_s_values(bench):
    found = bench.run(bench.pipeline(*bouncing("I"), max_recursion_depth=31))
    assert found == [max(depth, 1) + 1 + sum(range(max(depth, 1) + 1)) for depth in range(32)]


@pytest.mark.parametrize("limit", [0, 1, 5, 31])
def test_one_level_more_loses_only_the_context(glsl, limit):
    gpu = vk.Gpu()
    with vk.Device(gpu=gpu) as device, vk.Device(gpu=gpu) as other:
        deep, shallow = Bench(device, glsl), Bench(other, glsl)
        with pytest.raises(vk.DeviceLostError, match=r"recursion too deep .* max_recursion_depth, in .*trace_rays"):
            deep.run(deep.pipeline(*bouncing("I + 1"), max_recursion_depth=limit), extent=(limit + 1,))
        assert shallow.run(shallow.pipeline(raygen(), sets(4, "closest_hit"))) == [4] * 32


def test_recursion_that_branches_for_ever_is_a_hang(glsl):
    twice = main(
        "uint next = value + 1; if (next < 31) {" + "value = next; TRACE(0, 0, 0, 50, 0);" * 2 + "}",
        IN,
    )
    with vk.Device(settings={"shader.instruction_budget": 100_000}) as device:
        bench = Bench(device, glsl)
        with pytest.raises(vk.DeviceLostError, match="hang"):
            bench.run(bench.pipeline(raygen(z=50), {"miss": twice}, max_recursion_depth=31))


def test_a_large_payload_can_be_indexed_at_run_time(bench):
    declare = "layout(location = 0) rayPayload{}EXT uint values[300];"
    fill = (
        "for (uint n = 0; n < 300; n++) values[n] = n; TRACE(0, 0, 0, 50, 0); results[I] = values[9 * I] + values[299];"
    )
    groups = (
        {"raygen": main(fill, declare.format(""))},
        {"miss": main("values[9 * I] += values[I];", declare.format("In"))},
    )
    assert bench.run(bench.pipeline(*groups)) == [10 * lane + 299 for lane in range(32)]


def factorial():
    body = "if (data > 1) { uint own = data--; executeCallableEXT(0, 0); data *= own; }"
    start = "data = 1 + I % 10; executeCallableEXT(0, 0); results[I] = data;"
    return {"raygen": main(start, DATA_OUT)}, {"callable": main(body, DATA_IN)}


def test_large_payloads_are_passed_on_in_loops(bench):
    big = "struct Big { uint words[500]; };"
    outer, incoming = (f"{big} layout(location = 0) rayPayload{way}EXT Big big;" for way in ("", "In"))
    first = "for (int i = 0; i < 500; i++) big.words[i] = i + I; TRACE(0, 0, 0, 0, 0); results[I] = big.words[499];"
    second = "next = big; TRACE(0, 0, 0, 50, 1); big.words[499] += next.words[499];"
    pipeline = bench.pipeline(
        {"raygen": main(first, outer)},
        {"miss": main("big.words[499] = 1000 * big.words[7];", incoming)},
        {"closest_hit": main(second, incoming + "layout(location = 1) rayPayloadEXT Big next;")},
        max_recursion_depth=2,
    )
    assert bench.run(pipeline) == [7499 + 1001 * lane for lane in range(32)]
    assert len(pipeline.disassemble(vk.ShaderStage.CLOSEST_HIT).splitlines()) < 500


def test_callable_shaders_leave_the_payload_alone(bench):
    closest = main("data = 10; executeCallableEXT(I % 2, 0); value += data;", IN + DATA_OUT)
    callables = [{"callable": main(f"data *= {factor};", DATA_IN)} for factor in (2, 3)]
    assert bench.run(bench.pipeline(raygen(), {"closest_hit": closest}, *callables)) == [21, 31] * 16


@pytest.mark.parametrize("spare", [0, -1])
def test_the_stack_holds_what_its_size_says(bench, spare):
    pipeline = bench.pipeline(*factorial(), dynamic_stack_size=True)
    first, each = (
        pipeline.group_stack_size(0, vk.ShaderStage.RAYGEN),
        pipeline.group_stack_size(1, vk.ShaderStage.CALLABLE),
    )
    assert pipeline.stack_size == first + 2 * each

    def run():
        size = first + 10 * each + spare
        return bench.run(pipeline, before=lambda commands: commands.set_ray_tracing_pipeline_stack_size(size))

    if spare:
        with pytest.raises(vk.DeviceLostError, match="stack overflow"):
            run()
    else:
        assert run()[:10] == np.cumprod(range(1, 11)).tolist()


def test_endless_callables_overflow_any_stack(bench):
    groups = factorial()[0], {"callable": main("executeCallableEXT(0, 0);", DATA_IN)}
    with pytest.raises(vk.DeviceLostError, match="stack overflow"):
        bench.run(
            bench.pipeline(*groups, dynamic_stack_size=True),
            before=lambda commands: commands.set_ray_tracing_pipeline_stack_size(1 << 31),
        )


def test_a_hit_shader_can_make_queries(bench):
    body = """rayQueryEXT q;
        rayQueryInitializeEXT(q, scene, 0, 0xFF, vec3(.25, .25, I + .5), 0, vec3(0, 0, -1), 99);
        rayQueryProceedEXT(q);
        value = uint(gl_HitTEXT);
        if (rayQueryGetIntersectionTypeEXT(q, true) != 0)
            value += 1 + rayQueryGetIntersectionPrimitiveIndexEXT(q, true);"""
    closest = "#extension GL_EXT_ray_query : require\n" + main(body, IN)
    assert bench.run(bench.pipeline(raygen(), {"closest_hit": closest})) == list(range(1, 33))


def test_a_caller_sees_what_its_callee_stored(bench):
    start = main(
        "uint before = results[I]; TRACE(0, 0, 0, 50, 0); value = results[I] + before; TRACE(0, 0, 1, 50, 0);", OUT
    )
    misses = {"miss": main("results[I] = I;")}, {"miss": main("results[I] = 2 * value;", IN)}
    assert bench.run(bench.pipeline({"raygen": start}, *misses)) == list(range(0, 64, 2))


def test_libraries_link_in_order_and_keep_their_handles(bench):
    inner = bench.pipeline(sets(2), library=True)
    outer = bench.pipeline(sets(3), raygen(miss="I % 3", z=50), library=True, libraries=[inner])
    pipeline = bench.pipeline(sets(4), libraries=[outer], layout=None)
    assert pipeline.group_handle(3) == outer.group_handle(2) == inner.group_handle(0)
    inner.destroy(), outer.destroy()
    del inner, outer
    assert bench.run(pipeline)[:6] == [4, 3, 2] * 2


@pytest.mark.parametrize("options", [{}, {"layout": None}])
def test_a_library_with_no_sets_fits_any_layout(fast, options):
    library = fast.pipeline(sets(2), library=True, layout=None)
    assert fast.run(fast.pipeline(raygen(z=50), libraries=[library], **options)) == [2] * 32


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (lambda pipeline: [1], "illegal record .* past its shader binding table's end"),
        (lambda pipeline: [1, 0], "illegal record .* belongs in another"),
        (lambda pipeline: bytes([2, 0, 0, 0, 64, 0, 0, 0]).ljust(32, b"\0") * 2, "page fault"),
        (lambda pipeline: (bytes([2]) + pipeline.group_handle(0)[1:]) * 2, "illegal shader"),
    ],
)
def test_a_bad_record_is_a_fault(bench, records, message):
    pipeline = bench.pipeline(raygen(miss="I % 2", z=50), sets(2))
    if isinstance(table := records(pipeline), bytes):
        table = vk.ShaderBindingTable(bench.device.create_buffer(data=table, usage=vk.BufferUsage.SHADER_BINDING_TABLE))
    with pytest.raises(vk.DeviceLostError, match=message):
        bench.run(pipeline, miss=table)


def test_shaders_come_back_from_their_assembly(device, glsl):
    random, tracer = np.random.default_rng(0), rt.ByPipeline(device, glsl)
    first, groups = tracer.pipeline, []
    for index, group in enumerate(first.groups):
        stages = {name: vk.ShaderStage[name.upper()] for name, each in vars(group).items() if each}
        texts = {name: first.disassemble(stage, index) for name, stage in stages.items()}
        groups.append(
            vk.ShaderGroup(**{name: device.create_shader_module(assembly=each) for name, each in texts.items()})
        )
    tracer.use(device.create_ray_tracing_pipeline(groups))
    instances, rays = rt.random_instances(random), rt.random_rays(random, 100)
    rt.assert_same_hits(tracer.trace(Scene(device, instances), rays), rt.brute_force(instances, rays))


@pytest.mark.parametrize(
    ("stage", "line"),
    [
        ("compute", "call 0, miss"),
        ("any_hit", "call 0, callable"),
        ("callable", "traverse v0, 0, trace"),
        ("vertex", "load_ray v0, 0"),
    ],
)
def test_a_stage_cannot_use_another_s_instructions(device, stage, line):
    with pytest.raises(
        vk.InputError, match=f"an? {stage.replace('_', '-').replace('gen', ' generation')} shader cannot"
    ):
        device.create_shader_module(assembly=f".stage {stage}\n{line}\nend")


def test_a_scribbled_record_harms_nothing(fast):
    """Every word of the record but the structure's address is noise, and so is where it starts."""
    text = """.stage raygen
        .binding 0 0 acceleration_structure 1
        load_user s0, 0
        iadd s0, s0, 8
        load_global s1, s2, s0, 0, word
        input v0, launch_id.x
        mov s3, 0
        again: imul v0, v0, 747796405
        iadd v0, v0, 2891336453
        shr v1, v0, v0
        store_scratch s3, v1
        iadd s3, s3, 1
        ult s4, s3, 512
        jump_nonzero s4, again
        store_scratch 0, s1
        store_scratch 1, s2
        traverse v2, 0, query
        traverse v2, v0, query
        end"""
    pipeline = fast.device.create_ray_tracing_pipeline(
        [vk.ShaderGroup(raygen=fast.device.create_shader_module(assembly=text))]
    )
    with pytest.raises(vk.DeviceLostError, match=r"illegal structure|page fault"):
        fast.run(pipeline, extent=(4096,))


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda b: b.pipeline(sets(2)), "has no ray generation shader"),
        (lambda b: b.pipeline(raygen() | sets(2)), "one group cannot have raygen and miss"),
        (
            lambda b: b.pipeline(raygen(), max_recursion_depth=32),
            "max_recursion_depth must be a whole number from 0 to 31",
        ),
        (lambda b: b.pipeline(raygen(), max_payload_size=2), "max_payload_size is 2, but a shader of .* needs 4"),
        (lambda b: b.pipeline(raygen(), libraries=[b.pipeline(raygen())]), "is no library"),
        (lambda b: b.pipeline(raygen(), libraries=[b.pipeline(STORES, library=True, layout=None)]), "for other sets"),
        (
            lambda b: b.pipeline(raygen(), libraries=[b.pipeline(library=True, max_recursion_depth=2)]),
            "Make them equal",
        ),
        (lambda b: b.run(b.pipeline(raygen(), library=True)), "is a library"),
        (lambda b: b.run(b.pipeline(raygen(), dynamic_stack_size=True)), "needs a stack size"),
        (lambda b: b.run(b.pipeline(raygen()), raygen=None), "raygen must be a ShaderBindingTable"),
        (lambda b: b.run(b.pipeline(raygen()), raygen=[1]), "a group of .* must be a whole number from 0 to 0"),
        (lambda b: b.run(b.pipeline(raygen()), raygen=[]), "a table needs a record"),
        (
            lambda b: b.run(b.pipeline(raygen()), miss=vk.ShaderBindingTable(rt.storage(b.device, bytes(32)))),
            "without Buffer",
        ),
        (
            lambda b: b.run(p := b.pipeline(raygen()), miss=p.create_binding_table([0])._replace(stride=40)),
            "multiples of 16",
        ),
        (lambda b: b.pipeline(raygen()).statistics(vk.ShaderStage.MISS), "has no ShaderStage.MISS"),
        (lambda b: b.device.create_ray_tracing_pipeline([None]), "groups must be a list of ShaderGroup"),
    ],
)
def test_mistakes_are_named(fast, create, message):
    with pytest.raises(vk.ValidationError, match=message):
        create(fast)


def test_a_launch_needs_a_pipeline_a_sane_size_and_a_queue_that_computes(fast):
    device, pipeline = fast.device, fast.pipeline({"raygen": main("")}, layout=None)
    table = pipeline.create_binding_table([0])
    with device.create_command_buffer().record() as commands:
        with pytest.raises(vk.ValidationError, match="no ray tracing pipeline is bound"):
            commands.trace_rays(1, raygen=table)
        commands.bind_pipeline(pipeline)
        with pytest.raises(vk.ValidationError, match=r"width \* height \* depth"):
            commands.trace_rays(1 << 16, 1 << 16, raygen=table)
        commands.trace_rays(40, raygen=table)
    with pytest.raises(vk.ValidationError, match="cannot run TraceRays"):
        device.transfer_queue.submit(commands)
    device.compute_queue.submit(commands).wait()
    assert device.counters()["ray.raygen_lanes"] == 40
    with device.create_command_buffer().record() as commands:
        commands.bind_pipeline(pipeline)
        commands.trace_rays_indirect(
            rt.storage(device, np.uint32([1 << 31] * 3)), raygen=pipeline.create_binding_table([0])
        )
    with pytest.raises(vk.DeviceLostError, match="illegal state"):
        device.queue.submit(commands).wait()


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"miss": main("big[I] = 1;", "layout(location = 0) rayPayloadInEXT uint big[513];")}, "more than 512 words"),
        ({"intersection": main("big[I] = 1;", "hitAttributeEXT uint big[9];")}, "more than 32 bytes"),
    ],
)
def test_what_is_too_large_is_refused_by_name(fast, group, message):
    with pytest.raises(vk.UnsupportedError, match=message):
        fast.pipeline(raygen(), group)


def test_the_pipeline_s_skipping_leaves_other_kinds(device, glsl):
    tracer, scene = (
        rt.ByPipeline(device, glsl, skip_boxes=True),
        Scene(device, [BOX[0]._replace(table_offset=8), *lone(WALLS[20])]),
    )
    assert tracer.trace(scene, make_rays((0.25, 0.25, 0), (0, 0, 1)))[["found", "t"]].tolist() == [(1, 21)]


def test_the_command_line_compiles_every_stage(tmp_path, glsl):
    for suffix in SUFFIXES.values():
        text = raygen()["raygen"] if suffix == "rgen" else main("results[I] = 1;")
        (tmp_path / f"a.{suffix}").write_text(f"#version 460\n#extension GL_EXT_ray_tracing : require\n{HEAD}{text}")
    result = run_cli("compile", *map(str, tmp_path.iterdir()), "--emit", "isa")
    assert all(f".stage {name}" in result.stdout for name in SUFFIXES)
    assert "traverse" in result.stdout
