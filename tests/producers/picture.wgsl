// The same as picture.hlsl.
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var nearest: sampler;

struct Between {
    @builtin(position) @invariant position: vec4f,
    @location(0) uv: vec2f,
    @location(1) @interpolate(flat) tag: vec2u,
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Between {
    let uv = vec2f(vec2(index & 1, index >> 1)) * 2;
    return Between(vec4(uv * 2 - 1, 0.5, 1), uv, vec2(3, 4));
}

@fragment
fn fragment(given: Between) -> @location(0) vec4f {
    let color = vec4(
        textureSample(image, nearest, given.uv).r,
        textureLoad(image, vec2i(given.position.yx), 0).g,
        dpdx(given.uv.x) + fwidth(given.uv.y),
        f32(textureDimensions(image).x * given.tag.y));
    if color.r < 0.25 { discard; }
    return color;
}
