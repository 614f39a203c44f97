"""The kinds of shader."""

from enum import IntEnum


class Stage(IntEnum):
    VERTEX = 0
    FRAGMENT = 1
    COMPUTE = 2
    RAYGEN = 3
    ANY_HIT = 4
    CLOSEST_HIT = 5
    MISS = 6
    INTERSECTION = 7
    CALLABLE = 8
    TESSELLATION_CONTROL = 9
    TESSELLATION_EVALUATION = 10
    GEOMETRY = 11
    TASK = 12
    MESH = 13

    @property
    def words(self) -> str:
        name = self.name.lower().replace("tessellation_", "tessellation ")
        return name.replace("_", "-").replace("raygen", "ray generation")

    @property
    def a_shader(self) -> str:
        return f"{'an' if self.words[0] in 'aeiou' else 'a'} {self.words} shader"


RAY_STAGES = frozenset(each for each in Stage if Stage.RAYGEN <= each <= Stage.CALLABLE)
WORKGROUP_STAGES = frozenset({Stage.COMPUTE, Stage.TASK, Stage.MESH})
TRACING_STAGES = frozenset({Stage.RAYGEN, Stage.CLOSEST_HIT, Stage.MISS})
