// The same as intrinsics.hlsl.
@group(0) @binding(0) var<storage, read_write> results: array<vec4f>;
@group(0) @binding(1) var<storage, read> data: array<vec4f>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = data[id.x];
    let parts = modf(a.y * 3);
    let bits = bitcast<u32>(a.z);
    let counts = countOneBits(bits) + 31 - countLeadingZeros(bits >> 9) + extractBits(reverseBits(bits), 24, 8);
    results[id.x] = vec4(
        sin(a.x) + 2 * cos(a.x) + log(abs(a.y)) / log(10.0) + inverseSqrt(abs(a.z)) + saturate(a.w),
        parts.fract + 2 * parts.whole + abs(a.x) * 5 % 1.5 + ldexp(frexp(a.z).fract, frexp(a.z).exp + 3) + sign(a.w),
        f32(counts + 1) + f32(any(a > vec4(1))),
        quantizeToF16(a.w) + mix(a.x, a.y, 0.25) + determinant(mat2x2(a.xy, a.zw)));
}
