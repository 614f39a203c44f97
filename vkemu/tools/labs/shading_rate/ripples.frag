#version 450

// A gentle swell everywhere, and fine ripples in one patch.
layout(constant_id = 0) const int WAVES = 1;
layout(location = 0) out vec4 color;

void main() {
    vec2 place = gl_FragCoord.xy;
    float swell = 0.0;
    for (int wave = 1; wave <= WAVES; wave++) {
        swell += sin(0.02 * place.x + 0.001 * wave * place.y);
    }
    float radius = distance(place, vec2(200.0, 120.0));
    float ripples = sin(0.9 * radius) * max(1.0 - radius / 90.0, 0.0);
    color = vec4(0.5 + 0.2 * swell / WAVES + 0.3 * ripples);
}
