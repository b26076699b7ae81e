#include "draw.h"
#include "shaders.h"

#define GL_GLEXT_PROTOTYPES
#include <SDL_opengl.h>
#include <err.h>
#include <math.h>
#include <string.h>

#define PI 3.14159265f

typedef struct tree {
    float colour[3];
    float matrix[16];
} tree;

static patch patches[DETAIL_COUNT][MOST_CELLS][MOST_CELLS];
static GLuint sky_program, land_program, tree_program, tree_mesh;
static assetd_scene *scene;
static assetd_type tree_type;
static assetd_prefab fir, larch;

patch *patch_at(detail detail, const double corner[3]) {
    double x = corner[0] / CELL_M, y = corner[1] / CELL_M;
    if (x < 0 || x >= MOST_CELLS || y < 0 || y >= MOST_CELLS)
        errx(1, "the cell at %g, %g is outside the land", corner[0], corner[1]);
    return &patches[detail][(int)y][(int)x];
}

assetd_status spawn_tree(patch *patch, uint32_t index, const assetd_node *node) {
    if (index >= MOST_TREES)
        errx(1, "a cell has more than %d trees", MOST_TREES);
    return assetd_spawn(scene, strcmp(node->prefab, "fir") == 0 ? fir : larch,
                        &(assetd_spawn_options){.arguments = node}, &patch->trees[index]);
}

assetd_status despawn_tree(patch *patch, uint32_t index) {
    return assetd_despawn(scene, patch->trees[index]);
}

size_t upload_texture(patch *patch, const assetd_texture *texture) {
    assetd_gl_format gl = assetd_gl_format_of(texture->vk_format);
    size_t bytes = 0;
    glGenTextures(1, &patch->texture);
    glBindTexture(GL_TEXTURE_2D, patch->texture);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR_MIPMAP_LINEAR);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
    for (GLint level = 0; level < (GLint)texture->mip_count; level++) {
        const assetd_mip *mip = &texture->mips[level];
        glTexImage2D(GL_TEXTURE_2D, level, (GLint)gl.internal_format, (GLsizei)mip->width,
                     (GLsizei)mip->height, 0, gl.format, gl.type, mip->data);
        bytes += mip->size_bytes;
    }
    return bytes;
}

/* In the mesh, x and y count the squares of the grid. */
size_t upload_mesh(patch *patch, const float *heights, size_t size_bytes) {
    if (size_bytes != sizeof(float[GRID][GRID]))
        errx(1, "a cell's heights have %zu bytes, and not %d by %d floats", size_bytes, GRID, GRID);
    glNewList(patch->mesh = glGenLists(1), GL_COMPILE);
    for (int y = 0; y < GRID - 1; y++) {
        glBegin(GL_TRIANGLE_STRIP);
        for (int x = 0; x < GRID; x++)
            for (int row = y + 1; row >= y; row--)
                glVertex3f((float)x, (float)row, heights[row * GRID + x]);
        glEnd();
    }
    glEndList();
    return size_bytes;
}

void forget_patch(patch *patch) {
    glDeleteTextures(1, &patch->texture);
    glDeleteLists(patch->mesh, patch->mesh ? 1 : 0);
    patch->texture = patch->mesh = 0;
}

static GLuint link_program(const char *vertex, const char *fragment) {
    GLuint program = glCreateProgram();
    for (int i = 0; i < 2; i++) {
        GLuint shader = glCreateShader(i ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 2, (const char *[]){COMMON, i ? fragment : vertex}, NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    GLint linked;
    char log[1024] = "";
    glGetProgramiv(program, GL_LINK_STATUS, &linked);
    glGetProgramInfoLog(program, sizeof log, NULL, log);
    if (!linked)
        errx(1, "OpenGL refuses a shader: %s", log);
    return program;
}

/* Three cones, together one unit high and one wide. */
static void make_tree_mesh(void) {
    enum { SIDES = 6 };
    glNewList(tree_mesh = glGenLists(1), GL_COMPILE);
    for (int cone = 0; cone < 3; cone++) {
        float base = 0.08f + 0.24f * (float)cone, radius = 0.5f - 0.12f * (float)cone;
        glBegin(GL_TRIANGLE_FAN);
        glNormal3f(0, 0, 1);
        glVertex3f(0, 0, base + 0.44f);
        for (int i = 0; i <= SIDES; i++) {
            float angle = (float)(2 * i + cone) * PI / SIDES;
            glNormal3f(cosf(angle), sinf(angle), 0.5f);
            glVertex3f(radius * cosf(angle), radius * sinf(angle), base);
        }
        glEnd();
    }
    glEndList();
}

/* The spawn hook. It turns the node's scale, quaternion and position into a matrix. */
static void place_tree(const assetd_call *call) {
    const assetd_node *node = call->arguments;
    const float *q = node->rotation;
    glLoadIdentity();
    glTranslated(node->at[0], node->at[1], node->at[2]);
    glRotatef(2 * acosf(q[3]) * 180 / PI, q[0], q[1], q[2]);
    glScalef(node->scale[0], node->scale[1], node->scale[2]);
    glGetFloatv(GL_MODELVIEW_MATRIX, ((tree *)call->self)->matrix);
}

static assetd_status fill_pools(void) {
    const assetd_field colour = ASSETD_FIELD(tree, colour, VEC3, 0);
    const assetd_component_desc desc = {.name = "tree",
                                        .size = sizeof(tree),
                                        .fields = &colour,
                                        .field_count = 1,
                                        .spawn_client = place_tree};
    assetd_status status = assetd_register(scene, &desc, &tree_type);
    if (status != ASSETD_OK)
        return status;
    fir = assetd_prefab_acquire(scene, "fir");
    larch = assetd_prefab_acquire(scene, "larch");
    while ((status = assetd_scene_wait(scene, -1)) == ASSETD_PENDING)
        assetd_frame(scene, 0);
    return status;
}

assetd_status draw_start(assetd_scene *new_scene) {
    scene = new_scene;
    sky_program = link_program(SKY_VERTEX, SKY_FRAGMENT);
    land_program = link_program(LAND_VERTEX, LAND_FRAGMENT);
    tree_program = link_program(TREE_VERTEX, TREE_FRAGMENT);
    make_tree_mesh();
    glEnable(GL_DEPTH_TEST);
    glEnable(GL_CULL_FACE);
    glMatrixMode(GL_TEXTURE); /* from the grid to the middles of the first and the last texel */
    glTranslatef(0.5f / TEXTURE_SIDE, 0.5f / TEXTURE_SIDE, 0);
    glScalef((1 - 1.0f / TEXTURE_SIDE) / (GRID - 1), (1 - 1.0f / TEXTURE_SIDE) / (GRID - 1), 0);
    glMatrixMode(GL_MODELVIEW);
    return fill_pools();
}

static void use(GLuint program, const camera *camera) {
    float length = hypotf(1, SUN_SLOPE);
    glUseProgram(program);
    glUniform3fv(glGetUniformLocation(program, "eye"), 1, camera->at);
    glUniform3f(glGetUniformLocation(program, "sun"), -1 / length, 0, SUN_SLOPE / length);
    glUniform1f(glGetUniformLocation(program, "near"), camera->near_m);
    glUniform1f(glGetUniformLocation(program, "far"), camera->far_m);
    glUniform1f(glGetUniformLocation(program, "seconds"), camera->seconds);
}

/* Whether a place is within `reach_m`, and less than a cell behind the camera. */
static bool may_show(const camera *camera, float x, float y, float reach_m) {
    float heading = camera->heading_degrees * PI / 180;
    x -= camera->at[0];
    y -= camera->at[1];
    return hypotf(x, y) < reach_m && x * cosf(heading) + y * sinf(heading) > -CELL_M;
}

static void draw_tree(const assetd_call *call) {
    const tree *tree = call->self;
    const camera *camera = call->user;
    if (!may_show(camera, tree->matrix[12], tree->matrix[13], camera->near_m))
        return;
    glLoadMatrixf(tree->matrix);
    glColor3fv(tree->colour);
    glCallList(tree_mesh);
}

static void draw_land(const camera *camera) {
    for (int y = 0; y < MOST_CELLS; y++)
        for (int x = 0; x < MOST_CELLS; x++) {
            const patch *far = &patches[FAR][y][x], *near = &patches[NEAR][y][x];
            float west = (float)(x * CELL_M), south = (float)(y * CELL_M), half = CELL_M / 2.0f;
            if (!far->mesh || !may_show(camera, west + half, south + half, camera->far_m + CELL_M))
                continue;
            glBindTexture(GL_TEXTURE_2D, near->texture ? near->texture : far->texture);
            glLoadIdentity();
            glTranslatef(west, south, 0);
            glScalef((float)CELL_M / (GRID - 1), (float)CELL_M / (GRID - 1), 1);
            glCallList(far->mesh);
        }
}

void draw(const camera *camera, int width, int height) {
    glViewport(0, 0, width, height);
    glMatrixMode(GL_PROJECTION);
    glLoadIdentity();
    glFrustum(-2.0 * width / height, 2.0 * width / height, -2, 2, 4, 4000);
    glRotatef(-80, 1, 0, 0); /* ten degrees down */
    glRotatef(90 - camera->heading_degrees, 0, 0, 1);
    glTranslatef(-camera->at[0], -camera->at[1], -camera->at[2]);
    glMatrixMode(GL_MODELVIEW);
    glDepthFunc(GL_ALWAYS);
    use(sky_program, camera);
    glRectf(-1, -1, 1, 1);
    glClear(GL_DEPTH_BUFFER_BIT);
    glDepthFunc(GL_LESS);
    use(tree_program, camera);
    assetd_visit(scene, tree_type, draw_tree, (void *)camera);
    use(land_program, camera);
    draw_land(camera);
}
