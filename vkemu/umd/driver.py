"""The user-mode driver's state for one device."""

from vkemu.hw.spec.profile import Profile
from vkemu.kmd.driver import KernelDriver
from vkemu.trace import Tracer
from vkemu.umd.arena import Arena


class UserDriver:
    def __init__(self, profile: Profile, threads: int | None, tracer: Tracer | None) -> None:
        self.profile, self.tracer = profile, tracer
        self.kernel = KernelDriver(profile, threads=threads, tracer=tracer)
        space = self.kernel.user_space
        self.shaders = Arena(space, "shader binaries")
        self.descriptors = Arena(space, "descriptor sets")
        self.commands = Arena(space, "command buffers")
