// The same as cooperation.hlsl. Workgroup memory starts as zeros.
@group(0) @binding(0) var<storage, read_write> results: array<vec4u>;
@group(0) @binding(1) var<storage, read> data: array<vec4u>;

var<workgroup> sums: array<u32, 64>;
var<workgroup> bins: array<atomic<u32>, 4>;
var<workgroup> flag: atomic<u32>;
var<workgroup> seen: u32;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    let given = data[i];
    sums[i] += given.x;
    atomicStore(&flag, 7);
    workgroupBarrier();
    for (var step = 1u; step < 64; step *= 2) {
        let earlier = select(0, sums[i - step], i >= step);
        workgroupBarrier();
        sums[i] += earlier;
        workgroupBarrier();
    }
    atomicAdd(&bins[given.y % 4], given.z);
    if atomicCompareExchangeWeak(&flag, i, 1000 + i).exchanged { seen = atomicLoad(&flag); }
    let winner = workgroupUniformLoad(&seen);
    var odd = 0u;
    if given.w % 2 == 1 { odd = subgroupAdd(given.w) + countOneBits(subgroupBallot(given.x > 500).x); }
    let across = subgroupMax(given.y) + subgroupShuffle(given.z, 5u);
    results[i] = vec4(sums[i], atomicLoad(&bins[i % 4]) + winner, odd, across);
}
