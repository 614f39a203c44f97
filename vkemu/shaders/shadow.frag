#version 450

// A variance shadow map holds depth and its square. Unlike plain depth, it can be blurred.
layout(location = 0) out vec4 moments;

void main() {
    moments = vec4(gl_FragCoord.z, gl_FragCoord.z * gl_FragCoord.z, 0.0, 0.0);
}
