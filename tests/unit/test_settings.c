#include "base/array.h"
#include "base/stopwatch.h"
#include "settings/settings_table.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/test.h"

#include <sys/stat.h>

static settings got;
static error why;

static bool load_words(settings *settings, const char *const *words) {
    int count = 0;
    while (words[count])
        count++;
    settings_free(settings);
    return settings_load(settings, count, (char *const *)words, &why);
}

#define LOAD(...) load_words(&got, (const char *[]){"assetd", __VA_ARGS__, NULL})

static bool load_text(const char *text) {
    write_text("game.conf", text);
    return LOAD("--config", "game.conf");
}

TEST(the_defaults_are_the_documented_ones) {
    ck_assert(LOAD(NULL));
    ck_assert_uint_eq(got.spare_ns, NS_PER_S);
    ck_assert_uint_eq(got.tick_hz, 60);
    ck_assert_uint_eq(got.load_ns, 5 * NS_PER_MS);
    ck_assert_uint_eq(got.unload_ns, NS_PER_MS);
    ck_assert(got.workers >= 1 && got.workers <= 4);
    ck_assert_uint_eq(got.max_clients, 1024);
    ck_assert_uint_eq(got.max_leases, 1048576);
    ck_assert(!got.watch && !got.ignore_case && !got.follow_links && !got.idle_exit_ns);
    ck_assert(!got.socket && !got.group && !got.is_private && !got.answer);
}

TEST(the_defaults_for_memory_follow_the_cgroup) {
    static const struct {
        uint64_t cgroup_mib; /* 0 is no limit */
        const char *option;
        uint64_t cap_mib, heap_mib, client_heap_mib;
    } cases[] = {{0, NULL, 1024, 6144, 3072},
                 {0, "--private", 1024, 6144, 3072},
                 {0, "--set=limits.heap=64M", 1024, 64, 3072},
                 {65536, NULL, 1024, 6144, 3072},
                 {2560, NULL, 1024, 256, 128},
                 {2560, "--set=memory.cap=160M", 160, 400, 200},
                 {2560, "--set=memory.cap=4G", 4096, 106, 53},
                 {2560, "--set=limits.heap=1G", 1024, 1024, 512},
                 {2560, "--set=limits.heap=off", 1024, 0, 3072},
                 {2560, "--set=limits.client_heap=off", 1024, 256, 0},
                 {1000, NULL, 400, 100, 50},
                 {1000, "--private", 400, 50, 50},
                 {2, NULL, 1, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *words[] = {"assetd", cases[i].option, NULL};
        arguments line = {OPTIONS(SETTINGS_OPTIONS), words[1] ? 2 : 1,
                          .argv = (char *const *)words};
        settings_free(&got);
        got.is_private = arguments_find(line, "private");
        ck_assert(settings_read_within(
            &got, line, cases[i].cgroup_mib ? cases[i].cgroup_mib << 20 : UINT64_MAX, &why));
        ck_assert_uint_eq(got.cap_bytes, cases[i].cap_mib << 20);
        ck_assert_uint_eq(got.heap_bytes, cases[i].heap_mib << 20);
        ck_assert_uint_eq(got.client_heap_bytes, cases[i].client_heap_mib << 20);
    }
}

static void require_sample(const char *folder) {
    ck_assert(got.cap_bytes == 256 << 20 && got.spare_ns == 250 * NS_PER_MS);
    ck_assert(got.tick_hz == 30 && got.load_ns == 2500000 && !got.unload_ns && got.workers == 3);
    ck_assert(got.mounts.count == 3 && got.manifests.count == 1);
    ck_assert_str_eq(got.mounts.items[0], format("%sbase.pk3", folder));
    ck_assert_str_eq(got.mounts.items[1], format("%smod #2.zip::mods", folder));
    ck_assert_str_eq(got.mounts.items[2], "/srv/game/patch");
    ck_assert_str_eq(got.manifests.items[0], format("%sworld.json", folder));
    ck_assert(got.watch && got.ignore_case && got.follow_links);
    ck_assert_str_eq(got.socket, "/run/game/assetd.sock");
    ck_assert_str_eq(got.group, "games");
    ck_assert(got.idle_exit_ns == 90 * NS_PER_S && got.max_clients == 16 && got.max_leases == 5000);
}

static const char sample[] = "tests/samples/assetd-1.0.conf";

TEST(the_first_release_s_configuration_still_opens) {
    ck_assert_msg(LOAD("--config", in_source(sample)), "%s", why.text);
    require_sample(in_source("tests/samples/"));
}

TEST(a_stored_configuration_in_utf16_with_no_mark_still_opens) {
    const char *path = in_source("tests/samples/assetd-utf16.conf");
    ck_assert_mem_eq(read_file(path, NULL), "[\0m\0", 4);
    ck_assert_msg(LOAD("--config", path), "%s", why.text);
    ck_assert(got.cap_bytes == 256 << 20 && got.mounts.count == 1);
    ck_assert_str_eq(got.mounts.items[0], "/srv/café/地图/🎲");
}

static const char *const savings[] = {
    "printf '\\357\\273\\277'; cat",
    "sed 's/$/\\r/'",
    "tr '\\n' '\\r'",
    "sed 's/^/\\t /; s/$/  /'",
    "sed 's/ = /=/'",
    "sed 's/ = /\\xc2\\xa0=\\xc2\\xa0/'",
    "sed 's/^\\[\\(.*\\)]/[ \\U\\1 ] ; note/; s/^cap/Cap/'",
    "head -c -1",
    "printf '\\377\\376'; sed 's/$/\\r/' | iconv -t UTF-16LE",
    "printf '\\376\\377'; iconv -t UTF-16BE",
    "iconv -t UTF-16LE",
    "iconv -t UTF-16BE",
    "printf '\\f\\n'; sed 's/ = /: /'",
};

TEST_CASES(a_file_reads_the_same_however_it_was_saved, COUNT_OF(savings)) {
    enter_scratch();
    ck_assert_int_eq(shell("(%s) <'%s' >game.conf", savings[_i], in_source(sample)).status, 0);
    ck_assert_msg(LOAD("--config", "game.conf"), "%s", why.text);
    require_sample("");
}

TEST(long_lines_and_marks_inside_paths_are_kept) {
    enter_scratch();
    const char *path = format("caf\xc3\xa9;#=%03000d", 7);
    ck_assert(load_text(format("# %0500d = x\n[content]\nmount = %s\n  watch = on\n", 1, path)));
    ck_assert(got.mounts.count == 1 && got.watch);
    ck_assert_str_eq(got.mounts.items[0], path);
}

TEST(the_command_line_goes_over_the_file_wherever_it_names_it) {
    enter_scratch();
    write_text("etc/game.conf", "[memory]\ncap = 1M\n[content]\nmount = a\n");
    ck_assert(LOAD("--mount", "b ;c", "--set=memory.cap=2M", "--config", "etc/game.conf", "--set",
                   "content.mount = d", "--socket=s"));
    ck_assert(got.cap_bytes == 2 << 20 && got.mounts.count == 3);
    ck_assert_str_eq(got.mounts.items[0], "etc/a");
    ck_assert_str_eq(got.mounts.items[1], "b ;c");
    ck_assert_str_eq(got.mounts.items[2], "d");
    ck_assert_str_eq(got.socket, "s");
}

TEST(numbers_are_exact) {
    for (unsigned us = 1; us <= 3000; us++) {
        REQUIRE(LOAD("--set", format("budget.load_ms=%u.%03u", us / 1000, us % 1000)));
        REQUIRE(got.load_ns == us * NS_PER_US);
    }
    const char *const sizes[] = {"536870912", "524288k", "512m", "512 MB", "512MiB", ".5G"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ck_assert(LOAD("--set", format("memory.cap=%s", sizes[i])) && got.cap_bytes == 512 << 20);
    ck_assert(LOAD("--set", "memory.cap=64K") && LOAD("--set", "memory.cap=1024G"));
}

TEST(a_bad_value_is_named_with_its_range) {
    const char *const bad[] = {
        "memory.cap=65535",   "memory.cap=1025G",   "memory.cap=18446744073710600192",
        "memory.cap=-1G",     "memory.cap=1X",      "memory.cap=17179869185G",
        "memory.cap=",        "memory.cap=G",       "budget.load_ms=0",
        "budget.load_ms=0,5", "budget.load_ms=1e1", "budget.load_ms=1.2.3",
        "budget.load_ms=5s",  "budget.tick_hz=0",   "budget.tick_hz=59.9",
        "budget.tick_hz=1K",  "budget.workers=0",   "content.watch=maybe",
        "limits.clients=off", "content.mount="};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        ck_assert_msg(!LOAD("--set", bad[i]) && !got.wrong_usage, "%s", bad[i]);
        REQUIRE_TEXT(why.text, format("--set %s: ", bad[i]));
        REQUIRE_TEXT(why.text, "; it takes ");
    }
    LOAD("--set", "memory.cap=1");
    REQUIRE_TEXT(why.text, "from 64K to 1024G");
}

TEST(a_mistake_in_a_file_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {"\r\n[memory]\r\ncpa = 1G", ":3: no setting \"memory.cpa\"; did you mean \"memory.cap\""},
        {"[budget]\ncap = 1G", ":2: no setting \"budget.cap\"; did you mean \"memory.cap\""},
        {"cap = 1G", ":1: no setting \"cap\"; did you mean \"memory.cap\""},
        {"[budget]\nload = 1", "did you mean \"budget.load_ms\""},
        {"[x]\n\033[2J = 1", ":2: no setting \"x.\\x1b[2J\"; assetd --help"},
        {"[memory]\ncap = 1G\ncap = 2G", ":3: memory.cap is already set on line 2"},
        {"[memory]\ncap 1G\ncpa = 1", ":2: a line is"},
        {"[memory] cap = 1G", ":1: a line is"},
        {"[content]\nmount = a\n  b", ":3: a line is"},
        {"[content]\nmount = \"a", ":2: a value that starts with a quote"},
        {"[content]\nmount = # none", ":2: content.mount cannot be \"\""},
    };
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert(!load_text(cases[i][0]) && !got.wrong_usage);
        REQUIRE_TEXT(why.text, "game.conf:");
        REQUIRE_TEXT(why.text, cases[i][1]);
    }
}

TEST(what_is_not_a_configuration_is_refused_by_name) {
    static const char *const cases[][2] = {
        {"missing", "No such file"},    {".", "directory"},     {"pipe", "regular file"},
        {"/dev/zero", "regular file"},  {"zeros", "zero byte"}, {"odd", "UTF-16"},
        {"half", "line 2: its UTF-16"}, {"large", "1 MiB"}};
    enter_scratch();
    REQUIRE(mkfifo("pipe", 0600) == 0);
    write_file("zeros", "# \0\n", 4);
    write_file("half", "\xff\xfe\r\0\n\0#\0\0\xd8", 10);
    write_pattern("large", 1, (1 << 20) + 1);
    write_text("odd", "\xff\xfe#");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert(!LOAD("--config", cases[i][0]) && !got.wrong_usage);
        REQUIRE_TEXT(why.text, format("%s: ", cases[i][0]));
        REQUIRE_TEXT(why.text, cases[i][1]);
    }
}

TEST(wrong_usage_is_told_apart_and_still_knows_a_private_daemon) {
    ck_assert(!LOAD("--mont", "a", "--private") && got.wrong_usage && got.is_private);
    REQUIRE_TEXT(why.text, "did you mean --mount?");
    ck_assert(!LOAD("--mount") && got.wrong_usage);
    ck_assert(!LOAD("content") && got.wrong_usage);
    ck_assert(!LOAD("--config", "a", "--config", "b") && got.wrong_usage);
    ck_assert(LOAD("--mount", "--private") && !got.is_private);
    ck_assert(LOAD("--config", "missing", "--version"));
    ck_assert_str_eq(got.answer, "assetd " ASSETD_VERSION "\n");
}

TEST(only_some_settings_need_a_restart) {
    static const char *const fixed[] = {
        "memory.cap=2G",    "budget.workers=9",       "server.socket=b",        "server.group=g",
        "content.watch=on", "content.ignore_case=on", "content.follow_links=on"};
    static settings running;
    REQUIRE(load_words(&running, (const char *[]){"assetd", "--socket", "a", NULL}));
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        REQUIRE(LOAD("--socket", "a", "--set", fixed[i]));
        ck_assert_pstr_eq(settings_needing_restart(&running, &got),
                          format("%.*s", (int)strcspn(fixed[i], "="), fixed[i]));
    }
    REQUIRE(LOAD("--socket=a", "--mount=m", "--manifest=m", "--set=memory.spare_ms=1",
                 "--set=budget.tick_hz=1", "--set=budget.load_ms=1", "--set=budget.unload_ms=2",
                 "--set=server.idle_exit_s=1", "--set=limits.clients=1", "--set=limits.leases=1"));
    ck_assert_ptr_null(settings_needing_restart(&running, &got));
}

TEST_CASES(any_allocation_or_read_may_fail, FAULT_KINDS) {
    enter_scratch();
    shell("iconv -t UTF-16 '%s' >game.conf", in_source(sample));
    for (uint64_t nth = 1;; nth++) {
        faults_arm(_i, nth);
        bool loaded = LOAD("--config", "game.conf", "--set", "server.group=games");
        if (!faults_disarm(_i)) {
            ck_assert(loaded && nth > (_i == FAULT_READ ? 1 : 2)); /* the file takes one read */
            break;
        }
        ck_assert(!loaded && why.status == (_i == FAULT_READ ? ASSETD_IO : ASSETD_NO_MEMORY));
    }
    require_sample("");
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(the_commented_file_the_manual_and_the_help_follow_the_table) {
    const char *conf = read_file(in_source("config/assetd.conf"), NULL);
    const char *page =
        shell("sed '/^## assetctl/q' '%s'", in_source("docs/settings-and-assetctl.md")).out;
    const char *man = read_file(in_source("docs/man/assetd.conf.5"), NULL);
    ck_assert_int_eq(count_of(conf, "\n# Takes "), SETTING_TOTAL);
    ck_assert_int_eq(count_of(page, "\n| `"), SETTING_TOTAL);
    ck_assert_int_eq(count_of(man, "\nTakes "), SETTING_TOTAL);
    REQUIRE(LOAD("--help"));
    for (const setting *at = setting_table; at < setting_table + SETTING_TOTAL; at++) {
        char range[SETTING_RANGE_BYTES];
        const char *takes = format("Takes %s.%s", setting_range(at, range),
                                   at->needs_restart ? " Needs a restart." : "");
        const char *initial = at->initial ? format(" = %s", at->initial) : "";
        REQUIRE_TEXT(conf, format("# %s\n# %s\n#%s%s%s", at->summary, takes,
                                  strchr(at->name, '.') + 1, initial, *initial ? "\n" : " = "));
        REQUIRE_TEXT(page, format("| `%s` | %s | %s | %s | %s |", at->name,
                                  at->initial ? format("`%s`", at->initial) : "none", range,
                                  at->needs_restart ? "restart" : "SIGHUP", at->summary));
        REQUIRE_TEXT(man, format(".B %s%s\n%s\n%s\n", at->name, initial, at->summary, takes));
        REQUIRE_TEXT(got.answer, format("%s%s (%s)", at->name, initial, range));
    }
    enter_scratch();
    shell("sed 's/^#\\([a-z]\\)/\\1/' '%s' >game.conf", in_source("config/assetd.conf"));
    ck_assert_msg(LOAD("--config", "game.conf") && got.group, "%s", why.text);
}
