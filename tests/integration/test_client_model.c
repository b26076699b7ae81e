/* Random acquires, releases, mounts and restarts on a real daemon, against a model of the stack.
 * Most acquires repeat what is held, so the client answers them itself. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/mounts.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { FILES = 4, SLOTS = 12, STEPS = 1500, FILE_BYTES = 5000, BASE = 10, ABOVE = 20, BELOW = 30 };

typedef struct slot {
    assetd_asset handle;
    size_t file;           /* FILES is the group of all but the last */
    uint64_t seeds[FILES]; /* of what each name gave when it was asked for; 0 is not found */
} slot;

static assetd_client *client;
static assetd_asset above, below;
static slot slots[SLOTS];

/* The base lacks the last file, the mount above has only the first, and the one below has all. */
static uint64_t seed_of(size_t file) {
    if (file == 0 && above.id)
        return ABOVE;
    return file < FILES - 1 ? BASE + file : below.id ? BELOW + file : 0;
}

static void begin(const char *setting) {
    enter_scratch();
    write_pattern("above/0", ABOVE, FILE_BYTES);
    for (size_t i = 0; i < FILES; i++) {
        write_pattern(format("below/%zu", i), BELOW + i, FILE_BYTES);
        if (i < FILES - 1)
            write_pattern(format("base/%zu", i), BASE + i, FILE_BYTES);
    }
    write_text("m.json", "{\"version\": 1, \"groups\": {\"all\": [\"0\", \"1\", \"2\"]}}");
    must_run("assetctl pack base.zip base");
    assetd_options options = {.mounts = (const char *[]){"base.zip", NULL},
                              .manifests = (const char *[]){"m.json", NULL},
                              .settings = (const char *[]){setting, NULL},
                              .daemon = built("assetd")};
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
}

static void check(const slot *slot) {
    assetd_status status = assetd_wait(client, slot->handle, -1);
    if (slot->file < FILES && slot->seeds[slot->file] == 0) {
        REQUIRE(status == ASSETD_NOT_FOUND);
        return;
    }
    ck_assert_msg(status == ASSETD_OK, "%s", assetd_last_error(client));
    if (slot->file < FILES)
        REQUIRE(views_pattern(client, slot->handle, slot->seeds[slot->file], FILE_BYTES));
    assetd_asset member;
    for (size_t i = 0; slot->file == FILES && i < FILES - 1; i++)
        REQUIRE(assetd_member_find(client, slot->handle, (char[]){(char)('0' + i), 0}, &member) ==
                    ASSETD_OK &&
                views_pattern(client, member, slot->seeds[i], FILE_BYTES));
}

/* Returns whether it was ready at once. */
static bool replace(slot *slot, size_t file) {
    assetd_asset old = slot->handle;
    slot->file = file;
    slot->handle = file == FILES ? assetd_acquire_group(client, "all", NULL)
                                 : assetd_acquire(client, (char[]){(char)('0' + file), 0}, NULL);
    for (size_t i = 0; i < FILES; i++)
        slot->seeds[i] = seed_of(i);
    assetd_release(client, old);
    return assetd_view(client, slot->handle, NULL, NULL) == ASSETD_OK;
}

static void toggle(assetd_asset *mount) {
    assetd_asset old = *mount;
    assetd_release(client, old);
    *mount = old.id            ? (assetd_asset){0}
             : mount == &above ? assetd_mount(client, "above")
                               : assetd_mount_below(client, "below");
}

static void restart(void) {
    pid_t daemon = only_child();
    siginfo_t end;
    REQUIRE(kill(daemon, SIGKILL) == 0 &&
            waitid(P_PID, (id_t)daemon, &end, WEXITED | WNOWAIT) == 0);
}

TEST_CASES(every_handle_has_the_bytes_of_the_stack_as_it_was_when_asked_for, 2) {
    begin("memory.cap=128K");
    uint64_t state = 1 + (uint64_t)_i;
    size_t at_once = 0;
    for (int step = 0; step < STEPS; step++) {
        uint64_t choice = random_next(&state) % 300;
        slot *slot = &slots[random_next(&state) % SLOTS];
        if (choice < 10) {
            toggle(choice < 5 ? &above : &below);
        } else if (choice == 10) {
            REQUIRE(assetd_wait(client, assetd_acquire_range(client, "1", (uint64_t)step, 0, NULL),
                                -1) == ASSETD_OK);
            restart();
        } else if (choice < 40) {
            REQUIRE(assetd_pump(client, 0) <= ASSETD_PENDING);
        } else {
            at_once += replace(slot, random_next(&state) % (FILES + 1));
            check(slot);
        }
    }
    for (slot *slot = slots; slot < slots + SLOTS; slot++)
        check(slot);
    ck_assert_uint_gt(at_once, STEPS / 4);
    assetd_disconnect(client);
}

TEST(repeating_a_group_fails_at_the_limit_of_leases_and_the_client_goes_on) {
    begin("limits.leases=30");
    size_t held = 0;
    while (assetd_wait(client, assetd_acquire_group(client, "all", NULL), -1) == ASSETD_OK)
        held++;
    ck_assert(assetd_last_status(client) == ASSETD_LIMIT && held == 10);
    ck_assert_int_eq(assetd_stat(client, "1", NULL), ASSETD_OK);
    assetd_disconnect(client);
}

TEST(stat_names_the_mount_and_the_time) {
    begin(NULL);
    must_run("touch -d @1234567 below/3");
    toggle(&below);
    assetd_entry entry;
    ck_assert(assetd_stat(client, "3", &entry) == ASSETD_OK && entry.modified_s == 1234567);
    ck_assert_str_eq(entry.mount, "below");
    ck_assert(assetd_stat(client, "1", &entry) == ASSETD_OK &&
              strcmp(entry.mount, "base.zip") == 0);
    assetd_disconnect(client);
}
