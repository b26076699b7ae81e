/* What a warm spawn must not do, and what happens when an allocation fails. */
#include "support/faults.h"
#include "support/stage.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char manifest[] =
    "'prefabs': {"
    " 'one': {'pool': {'warm': 600}, 'components': {'a': {}, 'b': {}}},"
    " 'family': {'pool': {'warm': 2}, 'components': {'a': {'target': {'object': 'kid'}}},"
    "            'children': [{'id': 'kid', 'components': {'a': {'motto': 'hi'}}}]}},"
    "'cells': {'camp': {'pools': ['family'], 'objects': ["
    " {'id': 'x', 'prefab': 'family'}, {'id': 'y', 'components': {'b': {}}}, {'id': 'z'}]}}";

/* From here on, any system call but the exit ends the process with SIGSYS. The thread sanitizer
 * maps memory for itself as it goes. */
static void forbid_system_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
#ifdef __SANITIZE_THREAD__
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 2, 0),
#endif
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void make_a_system_call(const char *hook, const assetd_call *call) {
    if (hook && call)
        syscall(SYS_getppid);
}

TEST_CASES(a_warm_pool_spawns_and_despawns_with_no_allocation_and_no_system_call, 2) {
    stage_start(manifest, NULL);
    stage_trace_only("");
    assetd_prefab one = stage_prefab("one"), family = stage_prefab("family");
    const assetd_spawn_options with_arguments = {.arguments = "zap", .argument_bytes = 4};
    REQUIRE_OK(assetd_despawn(stage.scene, stage_spawn_with(family, "top", with_arguments)));
    /* The second case shows that the trap works. */
    stage.react = _i == 1 ? make_a_system_call : NULL;
    pid_t child = fork();
    if (child == 0) {
        uint64_t allocations = faults_calls(FAULT_ALLOCATION), random = 1;
        static assetd_object objects[600];
        forbid_system_calls();
        for (int i = 0; i < 5000; i++) {
            assetd_object *place = &objects[random_next(&random) % 599];
            if (assetd_alive(stage.scene, *place))
                REQUIRE_OK(assetd_despawn(stage.scene, *place));
            else
                *place = stage_spawn(one, "x");
            assetd_object top = stage_spawn_with(family, "top", with_arguments);
            stage_spawn_with(one, "held", (assetd_spawn_options){.parent = top});
            REQUIRE_OK(assetd_despawn(stage.scene, top));
        }
        syscall(SYS_exit_group, faults_calls(FAULT_ALLOCATION) != allocations);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(_i == 1 ? WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS : status == 0);
    stage_stop();
}

static int awake_count;
static assetd_asset map;

static void count_awake(const assetd_call *call) {
    awake_count += call != NULL;
}

static void count_destroy(const assetd_call *call) {
    awake_count -= call != NULL;
}

static void nothing(const assetd_call *call) {
    (void)call;
}

/* Whether a call worked. Its only other outcome is to say that memory ran out. */
static bool works(assetd_status status) {
    if (status != ASSETD_OK)
        REQUIRE_ERROR(status, ASSETD_NO_MEMORY, "out of memory");
    return status == ASSETD_OK;
}

/* A call that fails for lack of memory loses nothing, so a second try must work. */
#define TWICE(call) REQUIRE(works(call) || works(call))

static void settle(assetd_scene *scene) {
    PUMP_UNTIL(stage.client,
               works(assetd_frame(scene, 0)) && assetd_scene_status(scene) == ASSETD_OK);
}

static assetd_scene *open_scene(assetd_role role, int8_t persistent) {
    assetd_scene *scene;
    TWICE(assetd_scene_create(
        stage.client, &(assetd_scene_options){.role = role, .persistent = persistent}, &scene));
    for (int i = 0; i < 2; i++) {
        assetd_component_desc desc = stage_desc(i == 0 ? "a" : "b");
        desc.awake = count_awake;
        desc.destroy = count_destroy;
        desc.update = NULL;
        desc.update_all = nothing;
        TWICE(assetd_register(scene, &desc, NULL));
    }
    assetd_phase_desc phase = {.name = "draw", .place = ASSETD_PHASE_AFTER_UPDATE, .run = nothing};
    TWICE(assetd_phase_set(scene, &phase));
    REQUIRE(assetd_scene_world(scene) || assetd_scene_world(scene));
    TWICE(assetd_level_load(assetd_scene_world(scene), "camp"));
    return scene;
}

static uint64_t objects_in(assetd_scene *scene) {
    assetd_scene_info info;
    REQUIRE_OK(assetd_scene_read(scene, &info));
    return info.objects;
}

/* A mapped object and its child go with `carrier`, and their home leaves. */
static void travel(assetd_scene *server, assetd_object carrier) {
    assetd_object x, kid;
    REQUIRE_OK(assetd_find(server, "camp", "x", &x));
    REQUIRE_OK(assetd_find(server, "camp", "x/kid", &kid));
    TWICE(assetd_set_parent(server, x, carrier));
    TWICE(assetd_set_parent(server, kid, carrier));
    assetd_asset camp;
    REQUIRE_OK(assetd_cell_status(server, "camp", &camp));
    REQUIRE_OK(assetd_find(server, "camp", "z", &x));
    TWICE(assetd_set_parent(server, carrier, x));
    REQUIRE_OK(assetd_enable(server, x, false));
    REQUIRE_OK(assetd_cell_reload(assetd_scene_world(server), camp));
    settle(server);
}

static void play(assetd_scene *server, assetd_scene *client, int8_t persistent) {
    assetd_prefab family = assetd_prefab_acquire(server, "family");
    if (family.id == 0 && !works(assetd_last_status(stage.client)))
        family = assetd_prefab_acquire(server, "family");
    settle(server);
    if (!works(assetd_cell_status(server, "camp", NULL)) ||
        !works(assetd_prefab_status(server, family)))
        return;
    const void *bytes;
    size_t size;
    TWICE(assetd_record_export(server, ASSETD_RECORD_JOIN, &bytes, &size));
    TWICE(assetd_record_apply(client, bytes, size));
    assetd_object objects[4], found;
    const assetd_spawn_options options[4] = {
        [1] = {.arguments = "zap",
               .argument_bytes = 4,
               .values = &(assetd_field_value){.type = {1}, .field = "motto", .value = "mine"},
               .value_count = 1}};
    if (!works(assetd_spawn_batch(server, family, 4, options, objects))) {
        REQUIRE(objects_in(server) == 4 && objects[0].id == 0);
        return;
    }
    TWICE(assetd_defer(server, objects[0], &(assetd_deferred){.hook = nothing}));
    ((probe *)assetd_component(server, objects[2], (assetd_type){1}))->skin = map;
    TWICE(assetd_find_shared(server, 1, &found));
    REQUIRE_OK(assetd_find_child(server, found, "kid", &found));
    TWICE(assetd_despawn(server, found));
    REQUIRE_OK(assetd_find(server, "camp", "y", &found));
    TWICE(assetd_despawn(server, found));
    if (persistent == 0)
        travel(server, objects[1]);
    /* Changes that memory ran out for are lost, and the client joins again. */
    if (assetd_record_export(server, ASSETD_RECORD_CHANGES, &bytes, &size) == ASSETD_NO_MEMORY)
        REQUIRE_OK(assetd_record_export(server, ASSETD_RECORD_JOIN, &bytes, &size));
    TWICE(assetd_record_apply(client, bytes, size));
    settle(client);
    TWICE(assetd_record_export(server, ASSETD_RECORD_SAVE, &bytes, &size));
    TWICE(assetd_record_apply(server, bytes, size));
    settle(server);
}

TEST_CASES(any_allocation_may_fail_and_every_awake_still_gets_its_destroy, 2) {
    stage_start_daemon(manifest, "");
    stage_trace_only("");
    map = assetd_acquire(stage.client, "map", NULL);
    int8_t persistent = _i ? 0 : -1;
    uint64_t nth = 0;
    for (bool came = true; came;) {
        faults_arm(FAULT_ALLOCATION, ++nth);
        assetd_scene *server = open_scene(ASSETD_ROLE_SERVER, persistent);
        assetd_scene *client = open_scene(ASSETD_ROLE_CLIENT, persistent);
        play(server, client, persistent);
        came = faults_disarm(FAULT_ALLOCATION);
        REQUIRE(came || (objects_in(server) == 10 && objects_in(client) == 10));
        assetd_scene_destroy(server);
        assetd_scene_destroy(client);
        REQUIRE(awake_count == 0);
    }
    REQUIRE(nth > 100);
    assetd_release(stage.client, map);
    PUMP_UNTIL(stage.client, daemon_number(&stage.daemon, "leases") == 0);
    stage_stop();
}
