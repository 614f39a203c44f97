#version 450

struct Light { vec4 position; vec4 color; };
layout(binding = 0) uniform sampler2D picture;
layout(std140, binding = 1) uniform Lights { Light lights[16]; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec3 albedo = texture(picture, uv).rgb;
    vec3 position = vec3(uv * 2.0 - 1.0, 0.0);
    vec3 normal = normalize(vec3(albedo.rg - 0.5, 1.0));
    vec3 to_eye = normalize(vec3(0.0, 0.0, 2.0) - position);
    vec3 total = vec3(0.0);
    for (int i = 0; i < 16; i++) {
        vec3 to_light = lights[i].position.xyz - position;
        float distance_squared = dot(to_light, to_light);
        to_light *= inversesqrt(distance_squared);
        float diffuse = max(dot(normal, to_light), 0.0);
        float specular = pow(max(dot(normal, normalize(to_light + to_eye)), 1e-3), 32.0);
        total += lights[i].color.rgb * (albedo * diffuse + specular) / (1.0 + 8.0 * distance_squared);
    }
    color = vec4(total, 1.0);
}
