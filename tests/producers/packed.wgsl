// The same as packed.slang.
@group(0) @binding(0) var<storage, read_write> results: array<vec4i>;
@group(0) @binding(1) var<storage, read> data: array<vec4u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = data[id.x];
    results[id.x] = vec4(
        i32(dot4U8Packed(a.x, pack4xU8(unpack4xU8(a.y)))) + 5,
        dot4I8Packed(a.x, a.y) - 5,
        dot(vec2i(a.xy), vec2i(a.zw)),
        i32((u64(a.z) * u64(a.w)) >> 32) + extractBits(i32(a.x), 0, 16) + unpack4xI8(a.y).y);
}
