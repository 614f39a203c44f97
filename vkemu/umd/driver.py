"""The user-mode driver's state for one device."""

from vkemu.kmd.driver import KernelDriver
from vkemu.trace import Tracer
from vkemu.umd.arena import Arena
from vkemu.umd.shaders import CompilerSettings


class UserDriver:
    def __init__(self, compiler: CompilerSettings, threads: int | None, tracer: Tracer | None) -> None:
        self.compiler, self.tracer = compiler, tracer
        self.kernel = KernelDriver(compiler.profile, threads=threads, tracer=tracer)
        space = self.kernel.user_space
        self.shaders = Arena(space, "shader binaries")
        self.descriptors = Arena(space, "descriptor sets")
        self.commands = Arena(space, "command buffers")
