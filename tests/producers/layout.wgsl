// The same as layout.hlsl. A WGSL matrix is a list of columns.
struct Item { direction: vec3f, weight: f32, pair: vec2f }
struct Constants { rows: mat3x4f, columns: mat3x4f, items: array<Item, 4> }

@group(0) @binding(0) var<storage, read_write> results: array<vec4f>;
@group(0) @binding(1) var<storage, read> bytes: array<vec4u>;
@group(0) @binding(2) var<uniform> constants: Constants;

fn weigh(item: Item) -> f32 { return item.weight * item.pair.y + item.direction.z; }

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let v = bitcast<vec4f>(bytes[id.x]);
    let copy = constants;
    var changed = constants.rows;
    changed[id.x % 3][id.x % 4] = 0;
    let sum = v * changed + v * copy.columns + transpose(copy.columns)[id.x % 4] + constants.rows[id.x % 3].wzy;
    results[id.x] = vec4(sum, weigh(copy.items[id.x % 4]) + copy.rows[1][2] + f32(16 * arrayLength(&bytes)));
}
