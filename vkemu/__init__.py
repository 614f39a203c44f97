"""A whole GPU in one Python package. Start with `vkemu.Device`, or with `vkemu.rhi.Renderer`."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from vkemu.api import *  # noqa: F403
else:
    # The API loads on first use, so that the command line, and any one layer, can start without it.
    def __getattr__(name: str) -> Any:
        if name == "rhi":
            return importlib.import_module("vkemu.rhi")
        if name[0].isupper() or name == "__all__":
            api = importlib.import_module("vkemu.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'vkemu' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "rhi", "__version__"]
