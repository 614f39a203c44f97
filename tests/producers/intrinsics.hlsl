// Functions that the producer builds from simpler ones.
[[vk::binding(0)]] RWStructuredBuffer<float4> results;
[[vk::binding(1)]] StructuredBuffer<float4> data;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    float4 a = data[id.x];
    float s, c, whole;
    sincos(a.x, s, c);
    float part = modf(a.y * 3, whole);
    uint bits = asuint(a.z);
    results[id.x] = float4(
        s + 2 * c + log10(abs(a.y)) + rsqrt(abs(a.z)) + saturate(a.w),
        part + 2 * whole + fmod(abs(a.x) * 5, 1.5) + a.z * exp2(3.0) + sign(a.w),
        countbits(bits) + firstbithigh(bits >> 9) + (reversebits(bits) >> 24) + isfinite(a.x) + any(a > 1),
        f16tof32(f32tof16(a.w)) + lerp(a.x, a.y, 0.25) + determinant(float2x2(a.x, a.y, a.z, a.w)));
}
