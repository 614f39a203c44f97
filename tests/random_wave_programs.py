"""Random compute programs with subgroup operations in divergent control flow, and their evaluation lane by lane.

Each lane is a Python generator that runs its own scalar program. At a subgroup operation it yields its *place*: the
statement, and the turn of each loop around it. The lanes at the earliest place do the operation together.
"""

from tests.random_programs import OPERATORS, wrap

VARIABLES = 40  # All stay live to the end, so a small register file has to spill.
SUBGROUP = {
    "subgroupAdd({})": lambda lane, values: sum(values.values()),
    "subgroupExclusiveAdd({})": lambda lane, values: sum(value for other, value in values.items() if other < lane),
    "subgroupInclusiveMax({})": lambda lane, values: max(value for other, value in values.items() if other <= lane),
    "subgroupBroadcastFirst({})": lambda lane, values: values[min(values)],
    "int(subgroupBallot(({} & 1) == 1).x)": lambda lane, values: sum(
        (value & 1) << other for other, value in values.items()
    ),
    "int(subgroupAll(({} & 7) != 0))": lambda lane, values: int(all(value & 7 for value in values.values())),
}


def _expression(random, depth=2):
    if depth == 0 or random.random() < 0.3:
        return random.randint(1, 9) if random.random() < 0.2 else f"v{random.randrange(VARIABLES)}"
    return random.choice(list(OPERATORS)), _expression(random, depth - 1), _expression(random, depth - 1)


def _block(random, depth, in_loop):
    block = []
    for _ in range(random.randint(2, 4)):
        kind = random.choice(["set", "subgroup", *["if", "loop"] * (depth > 0), *["jump"] * in_loop])
        detail = {
            "set": lambda: (f"v{random.randrange(VARIABLES)}",),
            "subgroup": lambda: (f"v{random.randrange(VARIABLES)}", random.choice(list(SUBGROUP))),
            "if": lambda: (_block(random, depth - 1, in_loop), _block(random, depth - 1, in_loop)),
            "loop": lambda: (_block(random, depth - 1, True),),
            "jump": lambda: (random.choice(["break", "continue"]),),
        }[kind]()
        block.append((kind, _expression(random), *detail))
    return block


def _text(expression):
    return (
        f"({_text(expression[1])} {expression[0]} {_text(expression[2])})"
        if isinstance(expression, tuple)
        else str(expression)
    )


def _glsl(block):
    forms = {
        "set": lambda value, name: f"{name} = {value} + 1;",
        "subgroup": lambda value, name, form: f"{name} += {form.format(value)};",
        "if": lambda value, yes, no: f"if (({value} & 3) < 2) {{ {_glsl(yes)} }} else {{ {_glsl(no)} }}",
        "loop": lambda value, body: f"for (int turns = {value} & 3; turns > 0; turns--) {{ {_glsl(body)} }}",
        "jump": lambda value, word: f"if (({value} & 3) == 1) {word};",
    }
    return "\n".join(forms[kind](_text(expression), *detail) for kind, expression, *detail in block)


def _value(expression, state):
    if isinstance(expression, tuple):
        return wrap(OPERATORS[expression[0]](_value(expression[1], state), _value(expression[2], state)))
    return state.get(expression, expression)


def _run(block, state, place):
    for index, (kind, expression, *detail) in enumerate(block):
        value = _value(expression, state)
        if kind == "set":
            state[detail[0]] = wrap(value + 1)
        elif kind == "subgroup":
            state[detail[0]] = wrap(state[detail[0]] + (yield (*place, index), detail[1], value))
        elif kind == "if":
            if jump := (yield from _run(detail[value & 3 >= 2], state, (*place, index, value & 3 >= 2))):
                return jump
        elif kind == "loop":
            for turn in range(value & 3):
                if (yield from _run(detail[0], state, (*place, index, turn))) == "break":
                    break
        elif value & 3 == 1:
            return detail[0]
    return None


def random_wave_program(random):
    """A body that reads `start` and writes `result`, and `evaluate(start)` for one subgroup's rows."""
    block, names = _block(random, 3, False), [f"v{index}" for index in range(VARIABLES)]
    # Every other variable starts uniform: it comes from the subgroup's first row.
    loads = " ".join(
        f"int {name} = start[{'i' if at % 2 else '0'} * {VARIABLES} + {at}];" for at, name in enumerate(names)
    )
    stores = " ".join(f"result[i * {VARIABLES} + {at}] = {name};" for at, name in enumerate(names))

    def evaluate(start):
        states = [{name: (row if at % 2 else start[0])[at] for at, name in enumerate(names)} for row in start]
        lanes, waiting = [_run(block, state, ()) for state in states], {}
        replies = dict.fromkeys(range(len(lanes)))
        while replies:
            for lane, reply in replies.items():
                try:
                    waiting[lane] = lanes[lane].send(reply)
                except StopIteration:
                    waiting.pop(lane, None)
            place, form, _ = min(waiting.values(), default=(None, None, None))
            values = {lane: value for lane, (own, _, value) in waiting.items() if own == place}
            replies = {lane: SUBGROUP[form](lane, values) for lane in values}
        return [list(state.values()) for state in states]

    return f"{loads}\n{_glsl(block)}\n{stores}", evaluate
