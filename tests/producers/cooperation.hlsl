// Workgroup memory, barriers, atomics and wave operations.
[[vk::binding(0)]] RWStructuredBuffer<uint4> results;
[[vk::binding(1)]] StructuredBuffer<uint4> data;

groupshared uint sums[64];
groupshared uint bins[4];
groupshared uint flag;

[numthreads(8, 8, 1)]
void main(uint i : SV_GroupIndex) {
    uint4 given = data[i];
    sums[i] = given.x;
    bins[i % 4] = 0;
    flag = 7;
    GroupMemoryBarrierWithGroupSync();
    for (uint step = 1; step < 64; step *= 2) {
        uint earlier = 0;
        if (i >= step) earlier = sums[i - step];
        GroupMemoryBarrierWithGroupSync();
        sums[i] += earlier;
        AllMemoryBarrierWithGroupSync();
    }
    uint old;
    InterlockedAdd(bins[given.y % 4], given.z);
    InterlockedCompareExchange(flag, i, 1000 + i, old);
    GroupMemoryBarrierWithGroupSync();
    uint odd = 0;
    if (given.w % 2 == 1) odd = WaveActiveSum(given.w) + WaveActiveCountBits(given.x > 500);
    results[i] = uint4(sums[i], bins[i % 4] + flag, odd, WaveActiveMax(given.y) + WaveReadLaneAt(given.z, 5));
}
