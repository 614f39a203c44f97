// The same as control.hlsl, with pointers and `continuing`.
@group(0) @binding(0) var<storage, read_write> results: array<vec4i>;
@group(0) @binding(1) var<storage, read> data: array<vec4i>;

const primes = array(2, 3, 5, 7, 11, 13);
var<private> calls = 0;

struct Stack { items: array<i32, 20>, size: i32 }

fn push(stack: ptr<function, Stack>, item: i32) {
    (*stack).items[(*stack).size] = item;
    (*stack).size++;
    calls++;
}

fn least_factor(n: i32) -> i32 {
    for (var k = 0; k < 6; k++) {
        if n % primes[k] == 0 { return primes[k]; }
    }
    return n;
}

fn collatz(start: i32, peak: ptr<function, i32>) -> i32 {
    var steps = 0;
    var n = start;
    *peak = n;
    loop {
        if n == 1 { break; }
        steps++;
        if n % 2 == 0 { n /= 2; continue; }
        n = 3 * n + 1;
        continuing {
            *peak = max(*peak, n);
            break if steps >= 40;
        }
    }
    return steps;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let given = data[id.x];
    var stack: Stack;
    for (var n = given.x; n > 1; n /= stack.items[stack.size - 1]) { push(&stack, least_factor(n)); }
    var total = 0;
    while stack.size > 0 {
        stack.size--;
        let item = stack.items[stack.size];
        switch item {
            case 2, 3: { total += 10 + i32(item == 2); }
            case 5: { continue; }
            case 7, 11: { if (given.y & 1) != 0 { break; } total += 100; }
            default: { total += item; }
        }
        total *= 2;
    }
    var peak: i32;
    let steps = collatz(given.z, &peak);
    results[id.x] = vec4(total, calls, steps, peak);
}
