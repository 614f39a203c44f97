#version 450
#extension GL_GOOGLE_include_directive : require
#define OUTPUTS 16
#include "vertex.glsl"
