#ifndef FLYOVER_SHADERS_H
#define FLYOVER_SHADERS_H

#define GLSL(...) #__VA_ARGS__

/* clang-format off */

/* The model-view matrix leads to the world, and the projection has the camera in it. Below the
 * horizon the sky is all haze. */
static const char COMMON[] = "#version 120\n" GLSL(
    uniform vec3 eye, sun;
    uniform float near, far, seconds;
    varying vec3 place;

    vec3 sky(vec3 ray) {
        float up = max(ray.z, 0.0), toward = max(dot(ray, sun), 0.0);
        vec3 blue = mix(vec3(0.2, 0.42, 0.78), vec3(0.8, 0.84, 0.92), exp(-5.0 * up));
        return blue + vec3(0.5, 0.32, 0.05) * pow(toward, 5.0) * min(5.0 * up, 1.0);
    }

    vec4 hazy(vec3 colour) {
        float away = distance(place.xy, eye.xy) / far;
        float haze = max(1.0 - exp(-0.9 * away * away), smoothstep(0.72, 1.0, away));
        return vec4(mix(colour, sky(normalize(place - eye)), haze), 1.0);
    }
);

static const char SKY_VERTEX[] = GLSL(
    void main() {
        vec4 behind = gl_ProjectionMatrixInverse * gl_Vertex;
        place = behind.xyz / behind.w;
        gl_Position = gl_Vertex;
    }
);

static const char SKY_FRAGMENT[] = GLSL(
    void main() {
        gl_FragColor = vec4(sky(normalize(place - eye)), 1.0);
    }
);

/* Land below the sea is drawn at sea level, as water. */
static const char LAND_VERTEX[] = GLSL(
    void main() {
        place = (gl_ModelViewMatrix * gl_Vertex).xyz;
        gl_TexCoord[0] = gl_TextureMatrix[0] * gl_Vertex;
        gl_Position = gl_ProjectionMatrix * vec4(place.xy, max(place.z, 0.0), 1.0);
    }
);

static const char LAND_FRAGMENT[] = GLSL(
    uniform sampler2D picture;

    void main() {
        vec3 colour = pow(texture2D(picture, gl_TexCoord[0].xy).rgb, vec3(1.0 / 2.2));
        vec3 ray = normalize(vec3(place.xy, 0.0) - eye);
        vec2 swell = place.xy * 0.3 + 2.0 * sin(place.yx * 0.11) + sin(place.yx * 0.43 + seconds);
        vec2 tilt = 0.1 * ray.z * sin(swell + seconds);
        vec3 mirrored = reflect(ray, normalize(vec3(tilt, 1.0)));
        vec3 water = mix(colour, sky(mirrored), 0.05 + 0.8 * pow(1.0 - mirrored.z, 5.0));
        water += vec3(1.0, 0.85, 0.6) * pow(max(dot(mirrored, sun), 0.0), 150.0);
        gl_FragColor = hazy(mix(water, colour, smoothstep(-0.8, 0.0, place.z)));
    }
);

/* A tree grows out of the ground as its cell comes near. */
static const char TREE_VERTEX[] = GLSL(
    void main() {
        float grown = 1.0 - smoothstep(0.8 * near, near, distance(gl_ModelViewMatrix[3].xy, eye.xy));
        float lit = max(dot(normalize(gl_NormalMatrix * gl_Normal), sun), 0.0);
        vec3 light = vec3(0.45, 0.52, 0.66) + lit * vec3(1.1, 0.9, 0.45);
        gl_FrontColor = vec4(gl_Color.rgb * light * (0.7 + 0.6 * gl_Vertex.z), 1.0);
        place = (gl_ModelViewMatrix * vec4(gl_Vertex.xyz * grown, 1.0)).xyz;
        gl_Position = gl_ProjectionMatrix * vec4(place, 1.0);
    }
);

static const char TREE_FRAGMENT[] = GLSL(
    void main() {
        gl_FragColor = hazy(gl_Color.rgb);
    }
);

/* clang-format on */
#endif
