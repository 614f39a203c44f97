"""Random programs full of divergent control flow, written as GLSL and run in plain Python."""

import operator

VARIABLES = 6  # The first three start as the pixel's, and the others as the same for all pixels.
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor, "&": operator.and_}


def wrap(number):
    return (number + 2**31) % 2**32 - 2**31


class Generator:
    """Each method returns a piece of GLSL, and a function that does the same to a dict of variables.

    A statement's function returns None, or "break", "continue" or "return".
    """

    def __init__(self, random):
        self.random, self.loops = random, 0

    def variable(self, counters):
        return self.random.choice([f"v{index}" for index in range(VARIABLES)] + counters)

    def expression(self, counters, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            if self.random.random() < 0.25:
                number = self.random.randint(0, 9)
                return str(number), lambda state: number
            name = self.variable(counters)
            return name, lambda state: state[name]
        symbol = self.random.choice(list(OPERATORS))
        (left, get_left), (right, get_right) = (self.expression(counters, depth - 1) for _ in range(2))
        return f"({left} {symbol} {right})", lambda state: wrap(OPERATORS[symbol](get_left(state), get_right(state)))

    def condition(self, counters):
        (text, get), limit = self.expression(counters, 1), self.random.randint(1, 5)
        return f"({text} & 7) < {limit}", lambda state: get(state) & 7 < limit

    def block(self, depth, counters, jumps):
        parts = [self.statement(depth, counters, jumps) for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.35 and jumps:
            jump, (test, holds) = self.random.choice(jumps), self.condition(counters)
            guarded = f"if ({test}) {jump};", lambda state: jump if holds(state) else None
            parts.insert(self.random.randint(0, len(parts)), guarded)
        return " ".join(text for text, _ in parts), lambda state: next(
            filter(None, (run(state) for _, run in parts)), None
        )

    def statement(self, depth, counters, jumps):
        kinds = [self.assignment, self.swap] + [self.branch, self.branch, self.loop, self.switch] * (depth > 0)
        return self.random.choice(kinds)(depth - 1, counters, jumps)

    def assignment(self, depth, counters, jumps):
        name, (text, get) = self.variable([]), self.expression(counters)
        return f"{name} = {text} + 1;", lambda state: state.update({name: wrap(get(state) + 1)})

    def swap(self, depth, counters, jumps):
        a, b = self.variable([]), self.variable([])
        return f"{{ int t = {a}; {a} = {b}; {b} = t; }}", lambda state: state.update({a: state[b], b: state[a]})

    def branch(self, depth, counters, jumps):
        test, holds = self.condition(counters)
        (yes, run_yes), (no, run_no) = (self.block(depth, counters, jumps) for _ in range(2))
        if self.random.random() < 0.3:
            jump = self.random.choice(jumps)
            return f"if ({test}) {{ {yes} {jump}; }}", lambda state: (run_yes(state) or jump) if holds(state) else None
        return f"if ({test}) {{ {yes} }} else {{ {no} }}", lambda state: (run_yes if holds(state) else run_no)(state)

    def loop(self, depth, counters, jumps):
        self.loops += 1
        counter, (bound, get_bound), tests_first = (
            f"i{self.loops}",
            self.expression(counters, 1),
            self.random.random() < 0.6,
        )
        body, run_body = self.block(depth, [*counters, counter], ["break", "continue", "return"])

        def run(state):
            state[counter] = 0
            while state[counter] < get_bound(state) & 3 or (not tests_first and state[counter] == 0):
                if (jump := run_body(state)) in ("break", "return"):
                    return jump if jump == "return" else None
                state[counter] += 1
            return None

        if tests_first:
            return f"for (int {counter} = 0; {counter} < ({bound} & 3); {counter}++) {{ {body} }}", run
        return f"{{ int {counter} = 0; do {{ {body} }} while (++{counter} < ({bound} & 3)); }}", run

    def switch(self, depth, counters, jumps):
        selector, get = self.expression(counters, 1)
        cases = [(*self.block(depth, counters, [*jumps, "break"]), self.random.random() < 0.6) for _ in range(3)]

        def run(state):
            for _, run_case, breaks in cases[min(get(state) & 3, 2) :]:
                if jump := run_case(state) or ("break" if breaks else None):
                    return None if jump == "break" else jump
            return None

        labels = ("case 0", "case 1", "default")
        text = " ".join(
            f"{label}: {body} {'break;' * breaks}" for label, (body, _, breaks) in zip(labels, cases, strict=True)
        )
        return f"switch ({selector} & 3) {{ {text} }}", run


def random_program(random, depth=3):
    """A fragment shader that takes three push constants, and `evaluate(x, y, constants)`."""
    generator = Generator(random)
    (first, run_first), (second, run_second) = (generator.block(depth, [], ["return"]) for _ in range(2))
    source = f"""
    layout(push_constant) uniform Push {{ ivec4 constants; }} push;
    layout(location = 0) out ivec4 result;
    int v0, v1, v2, v3, v4, v5;
    void first() {{ {first} }}
    void second() {{ {second} }}
    void main() {{
        v0 = int(gl_FragCoord.x); v1 = int(gl_FragCoord.y); v2 = v0 * 5 + v1 * 3;
        v3 = push.constants.x; v4 = push.constants.y; v5 = push.constants.z;
        first();
        second();
        result = ivec4(v0 + 7 * v3, v1 + 7 * v4, v2, v5);
    }}
    """

    def evaluate(x, y, constants):
        state = {f"v{index}": value for index, value in enumerate((x, y, x * 5 + y * 3, *constants[:3]))}
        run_first(state)
        run_second(state)
        return wrap(state["v0"] + 7 * state["v3"]), wrap(state["v1"] + 7 * state["v4"]), state["v2"], state["v5"]

    return source, evaluate
