"""One pass to a file. `vkemu.umd.compiler` lists them in order."""
