// Loops, a switch that falls through, early returns, inout parameters, methods and private arrays.
[[vk::binding(0)]] RWStructuredBuffer<int4> results;
[[vk::binding(1)]] StructuredBuffer<int4> data;

static const int primes[6] = {2, 3, 5, 7, 11, 13};
static int calls = 0;

struct Stack {
    int items[20];
    int size;
    int top() { return items[size - 1]; }
};

void push(inout Stack stack, int item) { stack.items[stack.size++] = item; calls++; }

int least_factor(int n) {
    for (int k = 0; k < 6; k++)
        if (n % primes[k] == 0) return primes[k];
    return n;
}

int collatz(int n, out int peak) {
    int steps = 0;
    peak = n;
    do {
        if (n == 1) break;
        steps++;
        if (n % 2 == 0) { n /= 2; continue; }
        n = 3 * n + 1;
        peak = max(peak, n);
    } while (steps < 40);
    return steps;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    int4 given = data[id.x];
    Stack stack = (Stack)0;
    for (int n = given.x; n > 1; n /= stack.top()) push(stack, least_factor(n));
    int total = 0;
    [loop] while (stack.size > 0) {
        int item = stack.items[--stack.size];
        switch (item) {
        case 2: total += 1;
        case 3: total += 10; break;
        case 5: continue;
        case 7: case 11: if (given.y & 1) break; total += 100; break;
        default: total += item;
        }
        total *= 2;
    }
    int peak;
    int steps = collatz(given.z, peak);
    results[id.x] = int4(total, calls, steps, peak);
}
