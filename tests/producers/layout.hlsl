// Both matrix orders, whole structs copied out of blocks, and bytes by address.
struct Item { float3 direction; float weight; float2 pair; float2 spare; };

[[vk::binding(0)]] RWStructuredBuffer<float4> results;
[[vk::binding(1)]] ByteAddressBuffer bytes;
[[vk::binding(2)]] cbuffer Constants {
    row_major float3x4 rows;
    column_major float4x3 columns;
    Item items[4];
};

float weigh(Item item) { return item.weight * item.pair.y + item.direction.z; }

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    uint count, stride;
    results.GetDimensions(count, stride);
    float4 v = asfloat(bytes.Load4(16 * id.x));
    Item copies[4] = items;
    float3x4 changed = rows;
    changed[id.x % 3][id.x % 4] = 0;
    float3 sum = mul(changed, v) + mul(v, columns) + columns[id.x % 4] + rows[id.x % 3].wzy;
    results[id.x] = float4(sum, weigh(copies[id.x % 4]) + rows._m12 + count * stride);
}
