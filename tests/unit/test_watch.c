/* The watch on a real file system, under a clock that the test moves. The kernel has queued an
 * event by the time the call that caused it returns, so nothing here waits. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "mounts/watch.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/refusals.h"
#include "support/test.h"
#include "support/zips.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static catalog *content;
static watch *watcher;
static uint64_t now_ns = 400 * 86400 * NS_PER_S;
static error failure;

static void write_pack(const char *path, const char *text) {
    zip_write_one(path, (zip_item){"packed", .bytes = text, .size_bytes = strlen(text)});
}

static void prepare(void) {
    enter_scratch();
    write_text("d/sub/a", "old");
    write_text("conf/world.json", "old");
    write_pack("packs/a.zip", "old");
    write_pack("spare/new.zip", "new");
}

static void begin(const char *specs) {
    content = mounted((catalog_options){.watched = true}, specs);
    watcher = watch_create(&failure);
    ck_assert(watcher &&
              watch_follow(watcher, content, &(const char *){"conf/world.json"}, 1, &failure));
}

/* Tells what was reported meanwhile: C for content, F for files, ! for a failure. */
static const char *pass_ms(uint64_t time_ms) {
    const char *reports = "";
    uint64_t end_ns = now_ns + time_ms * NS_PER_MS;
    watch_read(watcher, now_ns);
    while (watch_due_ns(watcher) <= end_ns) {
        now_ns = MAX(now_ns, watch_due_ns(watcher));
        watch_changes changes;
        catalog *copy = catalog_copy(content);
        REQUIRE(copy);
        bool done = watch_apply(watcher, copy, now_ns, &changes, &failure);
        if (changes.content)
            content = keep_catalog(copy);
        else
            catalog_destroy(copy);
        reports = format("%s%s%s%s", reports, changes.content ? "C" : "", changes.files ? "F" : "",
                         done ? "" : "!");
    }
    now_ns = end_ns;
    return reports;
}

static const char *settle(void) {
    return pass_ms(2000);
}

static bool is_asleep(void) {
    struct pollfd descriptor = {watch_descriptor(watcher), POLLIN, 0};
    return poll(&descriptor, 1, 0) == 0 && watch_due_ns(watcher) == NEVER_NS;
}

static void drop_events(void) {
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        char link[64] = "", events[4096];
        if (readlink(format("/proc/self/fd/%d", descriptor), link, sizeof link - 1) > 0 &&
            strstr(link, "inotify"))
            while (read(descriptor, events, sizeof events) > 0)
                continue;
    }
}

static const struct target {
    const char *file, *new_version, *asset, *report;
} targets[] = {{"d/sub/a", "spare/new", "sub/a", "C"},
               {"packs/a.zip", "spare/new.zip", "packed", "C"},
               {"conf/world.json", "spare/new", NULL, "F"}};

static const struct target *begin_on(int index) {
    prepare();
    write_text("spare/new", "new");
    begin("packs/a.zip d");
    return &targets[index % 3];
}

static void require_new(const struct target *target) {
    ck_assert_str_eq(settle(), target->report);
    if (target->asset)
        ck_assert_str_eq(served(content, target->asset), "new");
}

static const char *const saves[][2] = {
    {"cp $NEW $FILE", ":"},
    {"cp $NEW $FILE.tmp", "mv $FILE.tmp $FILE"},
    {"rm $FILE", "cp $NEW $FILE"},
    {"mv $FILE spare/backup", "cp $NEW $FILE"},
    {"echo draft >$FILE", "cp $NEW $FILE"},
    {"rm -r ${FILE%/*}", "mkdir ${FILE%/*}; cp $NEW $FILE"},
    {"mkdir next; cp $NEW next/${FILE##*/}; mv ${FILE%/*} before", "mv next ${FILE%/*}"},
};

TEST_CASES(each_way_of_saving_is_one_reload, 3 * COUNT_OF(saves)) {
    const struct target *target = begin_on(_i);
    setenv("FILE", target->file, 1);
    setenv("NEW", target->new_version, 1);
    must_run(saves[_i / 3][0]);
    ck_assert_str_eq(pass_ms(50), "");
    must_run(saves[_i / 3][1]);
    require_new(target);
    must_run("cat $NEW >$FILE");
    require_new(target);
    ck_assert(is_asleep());
}

TEST_CASES(a_half_written_file_waits_for_its_close, 3 * 4) {
    const struct target *target = begin_on(_i);
    bool made_again = _i / 3 % 2, ours = _i / 6;
    if (!ours)
        refuse_call(SYS_fcntl, 1, F_SETLEASE, EACCES); /* as for another user's file */
    if (made_again)
        unlink(target->file);
    size_t size_bytes;
    const char *bytes = read_file(target->new_version, &size_bytes);
    int file = open(target->file, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ck_assert_str_eq(settle(), "");
    ck_assert_int_eq(write(file, bytes, 2), 2);
    ck_assert_str_eq(pass_ms(ours ? 3600000 : 5000), "");
    REQUIRE_TEXT(served(content, "sub/a"), _i % 3 ? "old" : "changed");
    ck_assert_int_eq(write(file, bytes + 2, size_bytes - 2), size_bytes - 2);
    close(file);
    require_new(target);
}

/* No event follows a close that is heard before it has ended, as one that flushes a large file is.
 * Here a second writer stands for that one. */
TEST_CASES(a_writer_that_ends_unheard_is_not_waited_for_for_ever, 3 * 2) {
    const struct target *target = begin_on(_i);
    uint64_t writing_ms = _i / 3 ? 3600000 : 300;
    int writer = open(target->file, O_WRONLY | O_CLOEXEC);
    must_run(format("cp %s %s", target->new_version, target->file));
    ck_assert_str_eq(pass_ms(writing_ms), "");
    REQUIRE(close(writer) == 0);
    drop_events();
    ck_assert_str_eq(pass_ms(writing_ms + 200), target->report);
    ck_assert(is_asleep());
}

TEST(a_new_file_is_found_at_once_but_only_when_finished) {
    begin_on(0);
    write_text("d/done", "done");
    must_run("mkdir -p d/new/deep");
    int file = open("d/new/deep/half", O_WRONLY | O_CREAT, 0600);
    ck_assert_int_eq(write(file, "ha", 2), 2);
    ck_assert_str_eq(served(content, "done"), "done");
    ck_assert_str_eq(settle(), "C");
    REQUIRE_TEXT(served(content, "new/deep/half"), "no asset");
    ck_assert_int_eq(write(file, "lf", 2), 2);
    close(file);
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(listed(content, "new/**", false), "new/deep/half ");
    ck_assert_str_eq(served(content, "new/deep/half"), "half");
}

TEST(a_removed_override_uncovers_what_it_hid) {
    begin_on(0);
    write_text("d/packed", "loose");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "packed"), "loose");
    must_run("rm d/packed");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "packed"), "old");
}

TEST(a_folder_is_followed_when_moved_and_forgotten_when_moved_out) {
    begin_on(0);
    must_run("mkdir d/sub/deep; mv d/sub d/moved");
    settle();
    write_text("d/moved/deep/b", "b");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(listed(content, "*/**", false), "moved/a moved/deep/b ");
    must_run("mv d/moved spare/");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(listed(content, "**", true), "packed ");
    settle();
    write_text("spare/moved/deep/b", "unheard");
    ck_assert(is_asleep());
}

TEST(a_directory_mount_can_be_replaced_whole) {
    prepare();
    begin("d::in");
    must_run("rm -r d; mkdir -p d/sub; printf new >d/b");
    /* What was removed gets longer to come back, so it goes in a change of its own. */
    ck_assert_str_eq(pass_ms(200), "C");
    ck_assert_str_eq(served(content, "in/b"), "new");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(listed(content, "**", false), "in/b ");
    write_text("d/b", "newer");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "in/b"), "newer");
}

TEST(links_are_followed_to_their_targets_and_when_they_turn) {
    prepare();
    must_run(
        "cp spare/new.zip spare/a.zip; ln -s packs current; ln -s sub/a d/link; ln -s sub d/alias;"
        "mv conf/world.json spare; ln -s ../spare/world.json conf");
    begin("current/a.zip d");
    write_text("d/sub/a", "new");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "link"), "new");
    ck_assert_str_eq(served(content, "alias/a"), "new");
    write_text("spare/world.json", "new");
    ck_assert_str_eq(settle(), "F");
    must_run("ln -sfn spare current");
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "packed"), "new");
}

TEST(a_damaged_pack_leaves_the_old_one_and_other_changes_apply) {
    begin_on(0);
    must_run("echo junk >junk; mv junk packs/a.zip; cp spare/new d/sub/a");
    ck_assert_str_eq(settle(), "C!");
    REQUIRE_TEXT(failure.text, "packs/a.zip");
    ck_assert_str_eq(served(content, "packed"), "old");
    ck_assert_str_eq(served(content, "sub/a"), "new");
    must_run("cp spare/new.zip packs/a.zip");
    require_new(&targets[1]);
}

TEST(a_save_during_a_reload_is_not_lost) {
    begin_on(0);
    write_text("conf/world.json", "first");
    ck_assert_str_eq(settle(), "F");
    write_text("conf/world.json", "the second");
    ck_assert(watch_follow(watcher, content, &(const char *){"conf/world.json"}, 1, &failure));
    ck_assert_str_eq(settle(), "F");
    ck_assert(watch_follow(watcher, content, NULL, 0, &failure));
    write_text("conf/world.json", "no longer followed");
    ck_assert_str_eq(settle(), "");
}

TEST(a_change_before_the_watch_began_is_reported) {
    prepare();
    content = mounted((catalog_options){.watched = true}, "packs/a.zip d");
    must_run("mv spare/new.zip packs/a.zip; printf new >d/sub/a");
    watcher = watch_create(&failure);
    ck_assert(watch_follow(watcher, content, NULL, 0, &failure));
    require_new(&targets[1]);
    ck_assert_str_eq(served(content, "sub/a"), "new");
}

TEST(lost_events_cause_a_rescan) {
    begin_on(0);
    long queue = strtol(read_file("/proc/sys/fs/inotify/max_queued_events", NULL), NULL, 10);
    int files[] = {open("d/x", O_WRONLY | O_CREAT, 0600), open("d/y", O_WRONLY | O_CREAT, 0600)};
    for (long i = 0; i <= queue; i++)
        REQUIRE(pwrite(files[i % 2], "x", 1, 0) == 1);
    must_run(
        "cp spare/new d/sub/a; cp spare/new conf/world.json; mkdir d/late; cp spare/new d/late");
    ck_assert_str_eq(settle(), "CF");
    ck_assert_str_eq(served(content, "sub/a"), "new");
    ck_assert_str_eq(listed(content, "**", false), "late/new packed sub/a ");
}

TEST(reading_content_and_a_log_beside_a_pack_wake_nobody) {
    prepare();
    int log = open("packs/log", O_WRONLY | O_CREAT, 0600);
    begin("packs/a.zip d");
    ck_assert_str_eq(served(content, "sub/a"), "old");
    ck_assert_str_eq(served(content, "packed"), "old");
    ck_assert_int_eq(write(log, "line", 4), 4);
    ck_assert(is_asleep());
}

TEST(any_allocation_may_fail) {
    prepare();
    must_run("ln -s sub/a d/link");
    uint64_t nth = 0;
    for (bool came = true; came;) {
        catalog *catalog = catalog_create(&(catalog_options){.watched = true});
        ck_assert(catalog_mount(catalog, "packs/a.zip", NULL, NULL, &failure) &&
                  catalog_mount(catalog, "d", NULL, NULL, &failure));
        const char *file = "conf/world.json";
        watch_changes changes = {0};
        faults_arm(FAULT_ALLOCATION, ++nth);
        watch *watch = watch_create(&failure);
        bool done = watch && watch_follow(watch, catalog, &file, 1, &failure);
        if (done) {
            REQUIRE(close(open("d/sub/b", O_WRONLY | O_CREAT, 0600)) == 0);
            REQUIRE(rename("packs/a.zip", "a") == 0 &&
                    rename("spare/new.zip", "packs/a.zip") == 0 &&
                    rename("a", "spare/new.zip") == 0);
            watch_read(watch, 0);
            done = watch_apply(watch, catalog, NS_PER_S, &changes, &failure);
            unlink("d/sub/b");
        }
        came = faults_disarm(FAULT_ALLOCATION);
        ck_assert(done ? changes.content : came && failure.status == ASSETD_NO_MEMORY);
        ck_assert(!done || catalog_mount_info(catalog, 1).entry_count == 3);
        watch_destroy(watch);
        catalog_destroy(catalog);
    }
    ck_assert_uint_gt(nth, 20);
}

TEST(a_published_catalog_stays_as_it_was) {
    begin_on(0);
    catalog *before = content;
    must_run("mv spare/new.zip packs/a.zip; mv spare/new d/sub/b; rm d/sub/a");
    settle();
    ck_assert_str_eq(listed(content, "**", false), "packed sub/b ");
    ck_assert_str_eq(served(content, "packed"), "new");
    ck_assert_str_eq(listed(before, "**", false), "packed sub/a ");
    ck_assert_str_eq(served(before, "packed"), "old");
    ck_assert_uint_eq(catalog_mount_info(before, 1).id, catalog_mount_info(content, 1).id);
}

TEST(a_backup_made_of_hard_links_is_noticed_at_the_first_use) {
    prepare();
    write_text("d/b", "other");
    begin("d");
    wait_for_clock_step();
    must_run("cp -al d backup");
    ck_assert_str_eq(settle(), "");
    served(content, "sub/a");
    ck_assert(!is_asleep());
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "sub/a"), "old");
    ck_assert_str_eq(served(content, "b"), "other");
    ck_assert(is_asleep());
}

TEST(a_write_through_another_link_is_noticed_by_a_lookup) {
    prepare();
    must_run("ln d/sub/a spare/link");
    begin("d");
    must_run("printf newer >spare/link");
    entry entry;
    ck_assert(catalog_find(LOOKUP(content), "sub/a", &entry, &failure));
    ck_assert_str_eq(settle(), "C");
    ck_assert_str_eq(served(content, "sub/a"), "newer");
}

TEST_CASES(a_folder_far_above_can_be_swapped, 3) {
    prepare();
    write_text("spare/new", "new");
    must_run("mkdir -p top/game; mv d packs conf top/game; cp -r top next; ln -s top/game/conf .");
    begin("top/game/packs/a.zip top/game/d");
    must_run(format("cp %s next/game/%s", targets[_i].new_version, targets[_i].file));
    must_run("mv top before; mv next top");
    ck_assert_str_eq(settle(), "CF");
    if (targets[_i].asset)
        ck_assert_str_eq(served(content, targets[_i].asset), "new");
}

TEST_CASES(a_map_that_is_an_asset_too_changes_once, COUNT_OF(saves) - 2) {
    prepare();
    write_text("spare/new", "the new one");
    begin("conf");
    setenv("FILE", "conf/world.json", 1);
    setenv("NEW", "spare/new", 1);
    must_run(format("%s; %s", saves[_i][0], saves[_i][1]));
    ck_assert_str_eq(pass_ms(200), "CF");
    ck_assert_str_eq(settle(), "");
}
