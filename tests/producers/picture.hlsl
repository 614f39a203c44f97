// Structs between the stages, a separate sampler, derivatives and clip().
[[vk::binding(0)]] Texture2D<float4> image;
[[vk::binding(1)]] SamplerState nearest;

struct Between {
    float4 position : SV_Position;
    float2 uv : TEXCOORD0;
    nointerpolation uint2 tag : TEXCOORD1;
};

Between vertex(uint index : SV_VertexID) {
    Between result;
    result.uv = float2(index & 1, index >> 1) * 2;
    result.position = float4(result.uv * 2 - 1, 0.5, 1);
    result.tag = uint2(3, 4);
    return result;
}

float4 fragment(Between given) : SV_Target0 {
    uint width, height;
    image.GetDimensions(width, height);
    float4 color = float4(
        image.Sample(nearest, given.uv).r,
        image.Load(int3(given.position.yx, 0)).g,
        ddx(given.uv.x) + fwidth(given.uv.y),
        width * given.tag.y);
    clip(color.r - 0.25);
    return color;
}
