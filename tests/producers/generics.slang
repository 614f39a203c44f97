// What only Slang has: interfaces chosen at run time, generics, optionals, derivatives of functions, and pointers.
interface IShape { float area(); }
struct Square : IShape { float side; float area() { return side * side; } }
struct Oblong : IShape { half2 sides; float area() { return float(sides.x) * float(sides.y); } }

IShape shape(float4 a) {
    if (a.x > 0) return Square(a.y);
    return Oblong(half2(a.zw));
}

Optional<T> first_above<T : IComparable, let N : int>(T items[N], T least) {
    for (int k = 0; k < N; k++)
        if (items[k] > least) return items[k];
    return none;
}

[Differentiable]
float horner(float x, no_diff int degree) {
    float total = 1;
    [MaxIters(4)] for (int k = 0; k < degree; k++) total = total * x + 1;
    return total;
}

struct Cell { float2 low; float2 high; }
[[vk::binding(0)]] RWStructuredBuffer<float4> results;
[[vk::binding(1)]] StructuredBuffer<float4> data;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uniform Cell *cells) {
    float4 a = data[id.x];
    float items[4] = {a.x, a.y, a.z, a.w};
    let found = first_above(items, 0.5);
    var x = diffPair(a.x, 0.0);
    bwd_diff(horner)(x, id.x % 4, 1.0);
    Cell *mirror = cells + 63 - id.x;
    float2 *high = &mirror->high;
    printf("invocation %u", id.x);
    results[id.x] = float4(shape(a).area(), found.hasValue ? found.value : -1, x.d, high->y + (*mirror).low.x);
}
