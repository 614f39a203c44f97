"""The user-mode driver's state for one device."""

from vkemu.kmd.driver import KernelDriver
from vkemu.trace import Tracer
from vkemu.umd.arena import Arena
from vkemu.umd.shaders import CompilerSettings


class UserDriver:
    def __init__(self, kernel: KernelDriver, compiler: CompilerSettings, tracer: Tracer | None) -> None:
        self.compiler, self.tracer, self.context = compiler, tracer, kernel.open_context()
        self.shaders = Arena(self.context, "shader binaries")
        self.descriptors = Arena(self.context, "descriptor sets")
        self.commands = Arena(self.context, "command buffers")
        self.values = Arena(self.context, "semaphores and events")
