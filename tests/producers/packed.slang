// Dot products of bytes, and integers of other widths.
[[vk::binding(0)]] RWStructuredBuffer<int4> results;
[[vk::binding(1)]] StructuredBuffer<uint4> data;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    uint4 a = data[id.x];
    results[id.x] = int4(
        dot4add_u8packed(a.x, a.y, 5),
        dot4add_i8packed(a.x, a.y, -5),
        dot(int2(a.xy), int2(a.zw)),
        int((uint64_t(a.z) * a.w) >> 32) + int16_t(a.x) + int8_t(a.y >> 8));
}
