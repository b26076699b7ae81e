/* Random calls, also from inside hooks, go to the scene and to a slow and simple model of the
 * documented rules. Both draw from equal seeds at each hook, so their traces must be equal. */
#include "support/stage.h"

#include <stdio.h>

enum { SEEDS = 150, CALLS = 150, MAX_OBJECTS = 200, MAX_ENTRIES = 1 << 17, TYPES = 2, PREFABS = 3 };

static const char manifest[] =
    "'prefabs': {'p0': {'pool': {'max': 2}, 'components': {'a': {}}},"
    "            'p1': {'pool': {'max': 1}, 'components': {'a': {}, 'b': {}}},"
    "            'p2': {'pool': {'max': 1}, 'components': {'b': {}},"
    "                   'children': [{'id': 'kid', 'components': {'a': {}}}]}}";
static const int pool_max[PREFABS] = {2, 1, 1}, node_count[PREFABS] = {1, 1, 2};
static const bool has_type[PREFABS][2][TYPES] = {{{1, 0}}, {{1, 1}}, {{0, 1}, {1, 0}}};

/* Objects go by labels from 1, in the order of their spawns. */
typedef struct backend {
    bool (*alive)(int label);
    void (*spawn)(int prefab, int label, int parent, bool disabled);
    void (*despawn)(int label);
    void (*enable)(int label, int type, bool on); /* type -1 is the whole object */
    void (*defer)(int label);
    void (*frame)(int fixed_steps);
} backend;

typedef struct entry {
    const char *hook;
    int type, label;
} entry;

static struct run {
    const backend *backend;
    uint64_t random;
    int labels;
    entry *trace;
    size_t length;
} run;

static int draw(int below) {
    return (int)(random_next(&run.random) % (uint64_t)below);
}

static void act(void) {
    int choice = draw(10), label = run.labels - draw(run.labels < 12 ? run.labels + 1 : 12);
    int prefab = draw(PREFABS), type = draw(TYPES + 1) - 1, coin = draw(6);
    if (label > 0 && !run.backend->alive(label))
        label = 0;
    if (choice < 4 && run.labels + 2 < MAX_OBJECTS) {
        run.labels += node_count[prefab];
        run.backend->spawn(prefab, run.labels - node_count[prefab] + 1, choice == 0 ? label : 0,
                           coin == 0);
    } else if (label > 0 && choice < 7) {
        run.backend->despawn(label);
    } else if (label > 0 && choice < 9) {
        run.backend->enable(label, type, coin < 4);
    } else if (label > 0) {
        run.backend->defer(label);
    }
}

static void heard(const char *hook, int type, int label) {
    REQUIRE(run.length < MAX_ENTRIES);
    run.trace[run.length++] = (entry){hook, type, label};
    if (draw(9) == 0)
        act();
}

static size_t play(const backend *backend, uint64_t seed, entry *trace) {
    run = (struct run){.backend = backend, .random = seed, .trace = trace};
    for (int i = 0; i < CALLS; i++) {
        if (draw(8) == 0)
            backend->frame(draw(3));
        else
            act();
    }
    return run.length;
}

/* The model */

typedef struct body {
    bool started[2][TYPES], born_off[2], type_born_off[2][TYPES];
} body;

typedef struct object {
    enum { GONE, LIVE, DOOMED } state;
    int prefab, node, parent;
    body *body;
    bool off, type_off[TYPES], listed[TYPES], enabled[TYPES], running[TYPES];
} object;

static struct model {
    object objects[MAX_OBJECTS];
    body bodies[MAX_OBJECTS], *idle[PREFABS][MAX_OBJECTS];
    int idle_count[PREFABS], promised[PREFABS];
    int order[TYPES][MAX_OBJECTS], order_count[TYPES];
    int doomed[MAX_OBJECTS], doomed_count, finished, depth;
    int deferred[MAX_ENTRIES], deferred_count, deferred_done;
} model;

static bool has(int label, int type) {
    return has_type[model.objects[label].prefab][model.objects[label].node][type];
}

static bool is_active(int label) {
    return label == 0 || (!model.objects[label].off && is_active(model.objects[label].parent));
}

static int list_tree(int top, int *labels) {
    int count = 1;
    labels[0] = top;
    for (int label = top + 1; label <= run.labels; label++)
        if (model.objects[label].state != GONE && model.objects[label].parent == top)
            count += list_tree(label, labels + count);
    return count;
}

static void hook_on(const char *hook, int label) {
    for (int type = 0; type < TYPES; type++)
        if (has(label, type))
            heard(hook, type, model.objects[label].state == GONE ? 0 : label);
}

static void follow_switches(int label, int type) {
    object *it = &model.objects[label];
    bool enabled = it->listed[type] && is_active(label) && !it->type_off[type];
    if (enabled == it->enabled[type])
        return;
    it->enabled[type] = enabled;
    it->running[type] = false;
    heard(enabled ? "enable" : "disable", type, label);
}

static void finish(int top) {
    int tree[MAX_OBJECTS], count = list_tree(top, tree);
    bool pooled[MAX_OBJECTS] = {0};
    for (int i = 0; i < count * 2; i++)
        hook_on(i < count ? "despawn_server" : "despawn_client", tree[i % count]);
    for (int i = 0; i < count * TYPES; i++) {
        model.objects[tree[i / TYPES]].listed[i % TYPES] = false;
        follow_switches(tree[i / TYPES], i % TYPES);
    }
    for (int i = 0; i < count; i++) {
        int prefab = model.objects[tree[i]].prefab;
        if (model.objects[tree[i]].node > 0)
            continue;
        pooled[tree[i]] = model.idle_count[prefab] + model.promised[prefab] < pool_max[prefab];
        model.promised[prefab] += pooled[tree[i]];
        for (int node = 0; !pooled[tree[i]] && node < node_count[prefab]; node++)
            hook_on("destroy", tree[i] + node);
    }
    /* Children reach the pool before their parents. */
    while (model.objects[top].state != GONE) {
        int leaf = top;
        while (list_tree(leaf, tree) > 1)
            leaf = tree[1];
        object *it = &model.objects[leaf];
        it->state = GONE;
        model.promised[it->prefab] -= pooled[leaf];
        if (pooled[leaf])
            model.idle[it->prefab][model.idle_count[it->prefab]++] = it->body;
    }
}

static void leave(void) {
    while (model.depth == 1 && model.finished < model.doomed_count)
        finish(model.doomed[model.finished++]);
    model.depth--;
}

static bool model_alive(int label) {
    return model.objects[label].state == LIVE;
}

static void model_spawn(int prefab, int label, int parent, bool disabled) {
    int nodes = node_count[prefab];
    bool fresh = model.idle_count[prefab] == 0;
    body *body = fresh ? &model.bodies[label] : model.idle[prefab][--model.idle_count[prefab]];
    object *members = &model.objects[label];
    for (int node = 0; node < nodes; node++) {
        members[node] = (object){.state = LIVE,
                                 .prefab = prefab,
                                 .node = node,
                                 .body = body,
                                 .parent = node ? label : parent,
                                 .off = body->born_off[node]};
        memcpy(members[node].type_off, body->type_born_off[node], sizeof members->type_off);
    }
    model.depth++;
    for (int node = 0; fresh && node < nodes; node++)
        hook_on("awake", label + node);
    for (int node = 0; fresh && node < nodes; node++) {
        body->born_off[node] = members[node].off;
        memcpy(body->type_born_off[node], members[node].type_off, sizeof members->type_off);
    }
    members->off |= disabled;
    for (int i = 0; i < nodes * TYPES; i++) {
        int node = i / TYPES, type = i % TYPES;
        if ((members[node].listed[type] = has(label + node, type)))
            model.order[type][model.order_count[type]++] = label + node;
        follow_switches(label + node, type);
    }
    for (int i = 0; i < nodes * 2; i++)
        hook_on(i < nodes ? "spawn_server" : "spawn_client", label + i % nodes);
    leave();
}

static void model_despawn(int label) {
    int tree[MAX_OBJECTS];
    for (int count = list_tree(label, tree); count > 0; count--)
        model.objects[tree[count - 1]].state = DOOMED;
    model.doomed[model.doomed_count++] = label;
    model.depth++;
    leave();
}

static void follow_tree(int top) {
    for (int type = 0; type < TYPES; type++)
        follow_switches(top, type);
    for (int label = top + 1; label <= run.labels; label++)
        if (model.objects[label].state != GONE && model.objects[label].parent == top)
            follow_tree(label);
}

static void model_enable(int label, int type, bool on) {
    model.depth++;
    if (type < 0) {
        model.objects[label].off = !on;
        follow_tree(label);
    } else if (has(label, type)) {
        model.objects[label].type_off[type] = !on;
        follow_switches(label, type);
    }
    leave();
}

static void model_defer(int label) {
    model.deferred[model.deferred_count++] = label;
}

static bool admit(void) {
    bool any = false;
    model.depth++;
    for (int type = 0; type < TYPES; type++) {
        for (int i = 0, end = model.order_count[type]; i < end; i++) {
            object *it = &model.objects[model.order[type][i]];
            if (it->state != LIVE || !it->enabled[type] || it->running[type])
                continue;
            bool started = it->body->started[it->node][type];
            any = it->running[type] = it->body->started[it->node][type] = true;
            if (!started)
                heard("start", type, model.order[type][i]);
        }
    }
    leave();
    return any;
}

static void phase(const char *hook) {
    while (admit())
        continue;
    model.depth++;
    for (int type = 0; type < TYPES; type++)
        for (int i = 0; i < model.order_count[type]; i++)
            if (model.objects[model.order[type][i]].running[type])
                heard(hook, type, model.order[type][i]);
    leave();
}

static void model_frame(int fixed_steps) {
    for (int i = 0; i < fixed_steps; i++)
        phase("fixed_update");
    phase("update");
    phase("late_update");
    model.depth++;
    for (int end = model.deferred_count; model.deferred_done < end;) {
        int label = model.deferred[model.deferred_done++];
        if (model_alive(label))
            heard("deferred", 0, label);
    }
    leave();
}

/* The scene */

static assetd_prefab prefabs[PREFABS];
static assetd_object handles[MAX_OBJECTS];
static int unnamed_kid;

static int label_of(assetd_object object) {
    if (unnamed_kid)
        REQUIRE_OK(
            assetd_find_child(stage.scene, handles[unnamed_kid - 1], "kid", &handles[unnamed_kid]));
    unnamed_kid = 0;
    int label = run.labels;
    while (label > 0 && handles[label].id != object.id)
        label--;
    return label;
}

static void real_hook(const char *hook, const assetd_call *call) {
    heard(hook, *(const char *)call->user - 'a', label_of(call->object));
}

static void real_deferred(const assetd_call *call) {
    heard("deferred", 0, label_of(call->object));
}

static bool real_alive(int label) {
    return assetd_alive(stage.scene, handles[label]);
}

static void real_spawn(int prefab, int label, int parent, bool disabled) {
    unnamed_kid = node_count[prefab] > 1 ? label + 1 : 0;
    assetd_spawn_options options = {.parent = handles[parent], .disabled = disabled};
    REQUIRE_OK(assetd_spawn(stage.scene, prefabs[prefab], &options, &handles[label]));
}

static void real_despawn(int label) {
    REQUIRE_OK(assetd_despawn(stage.scene, handles[label]));
}

static void real_enable(int label, int type, bool on) {
    assetd_type handle = type == 0 ? stage.a : stage.b;
    if (type < 0)
        REQUIRE_OK(assetd_enable(stage.scene, handles[label], on));
    else if (assetd_component(stage.scene, handles[label], handle))
        REQUIRE_OK(assetd_enable_component(stage.scene, handles[label], handle, on));
}

static void real_defer(int label) {
    assetd_deferred call = {.hook = real_deferred, .when = ASSETD_WHEN_END_OF_FRAME};
    REQUIRE_OK(assetd_defer(stage.scene, handles[label], &call));
}

static void real_frame(int fixed_steps) {
    REQUIRE_OK(assetd_frame(stage.scene, (uint64_t)fixed_steps * STEP_NS));
}

TEST(random_calls_give_the_hooks_that_the_model_gives) {
    static entry expected[MAX_ENTRIES], actual[MAX_ENTRIES];
    const backend simple = {model_alive,  model_spawn, model_despawn,
                            model_enable, model_defer, model_frame};
    const backend real = {real_alive,  real_spawn, real_despawn,
                          real_enable, real_defer, real_frame};
    stage_start_daemon(manifest, "");
    stage_trace_only("");
    size_t total = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        memset(&model, 0, sizeof model);
        size_t length = play(&simple, seed, expected);
        stage_open(NULL);
        for (int i = 0; i < PREFABS; i++)
            prefabs[i] = assetd_prefab_acquire(stage.scene, (char[]){'p', (char)('0' + i), 0});
        stage_settle();
        memset(handles, 0, sizeof handles);
        stage.react = real_hook;
        size_t actual_length = play(&real, seed, actual);
        for (size_t i = 0; i < length && i < actual_length; i++) {
            const entry *a = &actual[i], *b = &expected[i];
            if (strcmp(a->hook, b->hook) != 0 || a->type != b->type || a->label != b->label)
                ck_abort_msg("seed %d, hook %zu: %s of type %d on %d, not %s of type %d on %d",
                             (int)seed, i, a->hook, a->type, a->label, b->hook, b->type, b->label);
        }
        REQUIRE(actual_length == length);
        total += length;
        stage.react = NULL;
        stage_close();
    }
    REQUIRE(total > SEEDS * 1000);
    stage_stop();
}
