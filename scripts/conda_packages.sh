#!/bin/sh
# What Debian 12 is too old for: a lavapipe with mesh shaders and ray tracing, and a glslang with cooperative matrices.
set -eu
folder=$1

if [ -x "$folder/bin/glslangValidator" ]; then
    exit 0
elif command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge glslang mesa-lavapipe >/dev/null
else
    echo "Some tests will skip. To run them too, install micromamba."
fi
