"""The shader compiler: SPIR-V to the GPU's machine code. `driver.py` lists the passes, and README.md is the guide."""
