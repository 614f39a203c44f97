// The shaders of ../shaders. Immediates are push constants.

struct Place { place: vec4f, tint: vec4f }  // place: x, y, depth and scale
struct Light { position: vec4f, color: vec4f }
struct Vertex { @builtin(position) position: vec4f, @location(0) uv: vec2f, @location(1) tint: vec4f }

var<immediate> push: Place;
var<immediate> camera: mat4x4f;
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<uniform> lamps: array<Light, 16>;
@group(0) @binding(2) var smoothly: sampler;

@vertex fn placed(@location(0) position: vec2f) -> Vertex {
    return Vertex(vec4f(position * push.place.w + push.place.xy, push.place.z, 1), position * 0.5 + 0.5, push.tint);
}

@vertex fn terrain(@location(0) position: vec3f, @location(1) color: vec3f) -> Vertex {
    return Vertex(camera * vec4f(position, 1), position.xy * 0.5 + 0.5, vec4f(color, 1));
}

@fragment fn layer(in: Vertex) -> @location(0) vec4f {
    return textureSample(picture, smoothly, in.uv * (1 + in.tint.xy)) * in.tint;
}

@fragment fn tinted(in: Vertex) -> @location(0) vec4f {
    return vec4f(in.tint.rgb * (0.5 + 0.25 * (in.uv.x + in.uv.y)), 1);
}

@fragment fn lights(in: Vertex) -> @location(0) vec4f {
    let albedo = textureSample(picture, smoothly, in.uv).rgb;
    let position = vec3f(in.uv * 2 - 1, 0);
    let normal = normalize(vec3f(albedo.rg - 0.5, 1));
    let to_eye = normalize(vec3f(0, 0, 2) - position);
    var total = vec3f(0);
    for (var i = 0; i < 16; i++) {
        var to_light = lamps[i].position.xyz - position;
        let distance_squared = dot(to_light, to_light);
        to_light *= inverseSqrt(distance_squared);
        let diffuse = max(dot(normal, to_light), 0);
        let specular = pow(max(dot(normal, normalize(to_light + to_eye)), 1e-3), 32);
        total += lamps[i].color.rgb * (albedo * diffuse + specular) / (1 + 8 * distance_squared);
    }
    return vec4f(total, 1);
}

const N = 512u;
const TILE = 16u;
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<workgroup> tile_a: array<array<f32, TILE>, TILE>;
var<workgroup> tile_b: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(16, 16)
fn matmul(@builtin(local_invocation_id) own: vec3u, @builtin(global_invocation_id) id: vec3u) {
    var total = 0.0;
    for (var start = 0u; start < N; start += TILE) {
        tile_a[own.y][own.x] = a[id.y * N + start + own.x];
        tile_b[own.y][own.x] = b[(start + own.y) * N + id.x];
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) {
            total += tile_a[own.y][k] * tile_b[k][own.x];
        }
        workgroupBarrier();
    }
    c[id.y * N + id.x] = total;
}
