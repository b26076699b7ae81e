#include "assetd_world.h"
#include "base/array.h"
#include "base/buffer.h"
#include "support/client_checks.h"
#include "support/launch.h"
#include "support/loading.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ODD_NAME "le\"aky\\\033[2J\n"

/* With ' for ". */
static char *quoted(const char *text) {
    char *copy = format("%s", text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static test_daemon start(const char *arguments) {
    enter_scratch();
    write_pattern("base/big.bin", 1, 300000);
    write_text("base/orc.md3", "old");
    write_text("mod/orc.md3", "new");
    write_text("base/empty", "");
    write_text("base/-dash", "dash");
    write_text(
        "world.json",
        quoted("{'version': 1, 'groups': {'menu': ['orc.md3']},"
               "'prefabs': {'axe': {},"
               " 'orc': {'components': {'health': {'points': 10, 'rate': 0.1}, 'tag': {},"
               "           'look': {'model': {'asset': 'orc.md3'}, 'tint': [1, 0.5, 0]}},"
               "         'children': [{'id': 'axe', 'prefab': 'axe', 'at': [1, 0]}]}},"
               "'cells': {"
               " 'camp': {'min': [-64, -64], 'max': [-1, -1], 'objects': ["
               "   {'id': 'chief', 'prefab': 'orc', 'at': [-3, -4.5], 'components': {"
               "     'health': {'points': 50},"
               "     'ai': {'foe': {'object': 'rock'}, 'on': true, 'cry': 'gr\xc3\xbc\\n'}}},"
               "   {'id': 'rock', 'prefab': 'axe', 'at': [-1, -2, 3]}]},"
               " 'keep': {'min': [500, 0], 'max': [600, 64], 'needs': ['big.bin']}}}"));
    return daemon_start("--mount base --mount mod --manifest world.json %s", arguments);
}

static const char *output(const char *arguments) {
    shell_result result = shell("assetctl %s", arguments);
    if (result.status != 0 || *result.err)
        test_fail(__FILE__, __LINE__, "%s gave %d: %s", arguments, result.status, result.err);
    return result.out;
}

static void require_failure(const char *arguments, int status, const char *part) {
    shell_result result = shell("assetctl %s", arguments);
    ck_assert_msg(result.status == status && !*result.out, "%s: %d", arguments, result.status);
    REQUIRE_TEXT(result.err, part);
}

static void require_json(const char *line, const char *expected) {
    json_t *got = json_loads(line, 0, NULL), *wanted = json_loads(quoted(expected), 0, NULL);
    ck_assert_msg(json_equal(got, wanted), "%s", line);
    json_decref(got);
    json_decref(wanted);
}

/* A client with an odd name that has forgotten three holds on one asset, and holds a group. */
static assetd_client *leak(void) {
    assetd_client *client;
    REQUIRE(assetd_connect(&(assetd_options){.name = ODD_NAME}, &client) == ASSETD_OK);
    for (int i = 0; i < 3; i++)
        REQUIRE(assetd_wait(client, assetd_acquire(client, "big.bin", NULL), -1) == ASSETD_OK);
    REQUIRE(assetd_wait(client, assetd_acquire_group(client, "menu", NULL), -1) == ASSETD_OK);
    return client;
}

static bool file_has(const char *path, const char *part) {
    return access(path, F_OK) == 0 && strstr(read_file(path, NULL), part);
}

TEST(wrong_usage_gives_2_and_says_what_is_right) {
    static const char *const cases[][2] = {
        {"", "Usage: assetctl"},
        {"stauts", "did you mean \"status\""},
        {"status now", "did not expect \"now\""},
        {"status --socket", "--socket needs a value"},
        {"status --socket=", "--socket needs a path"},
        {"status --js", "no option --js"},
        {"status --json=1", "no option --json=1"},
        {"status -hx", "no option -hx"},
        {"--level 3 pack a b", "no option --level"},
        {"pack --levl 3 a b", "did you mean --level?"},
        {"get --image --sound a", "only one of"},
        {"why -- a --json", "did not expect \"--json\""},
        {"walk -1,-2 -.5,0", "needs --radius"},
        {"get", "Usage: assetctl get [--image | --sound [--rate HZ] [--channels N] | --texture"},
        {"get --linear a", "go with --texture"},
        {"get a --json", "never JSON"},
        {"why --all", "no option --all"},
        {"walk 0,0", "needs --radius"},
        {"walk --radius 1", "at least one point"},
        {"walk --radius -1 0,0", "from 0 up"},
        {"walk --radius 1 0,nan", "nor a point"},
        {"walk --radius 1 1,2,3,4", "nor a point"},
        {"walk --radius 1 7", "nor a point"},
        {"trace --seconds soon", "takes a number"},
        {"pack", "OUT SOURCE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        require_failure(cases[i][0], 2, cases[i][1]);
    REQUIRE_TEXT(output("walk --help"), "--radius R");
    REQUIRE_TEXT(output("-h walk"), "--radius R");
    REQUIRE_TEXT(output("help walk"), "--radius R");
}

TEST(every_command_is_in_the_manual) {
    const char *page = read_file(in_source("docs/settings-and-assetctl.md"), NULL);
    const char *man =
        shell("tr -d '\"\\\\' <'%s' | sed 's/^.BI/.B/'", in_source("docs/man/assetctl.1")).out;
    char *names = shell("assetctl --help | grep -oE '^  [a-z]+' | tr -d ' '").out;
    REQUIRE_TEXT(names, "status\n");
    for (char *name; *(name = strsep(&names, "\n"));) {
        REQUIRE_TEXT(page, format("| `%s", name));
        REQUIRE_TEXT(man, format(".TP\n.B %s", name));
    }
}

TEST(without_a_daemon_it_fails_and_says_why) {
    enter_scratch();
    unsetenv("ASSETD_SOCKET");
    require_failure("status", 1, "$ASSETD_SOCKET");
    require_failure("--socket=nobody.sock get a", 1, "nobody.sock");
}

static assetd_client *start_game(const char *name) {
    write_text(format("%s/name", name), name);
    assetd_options options = {
        .name = name, .mounts = (const char *[]){name, NULL}, .daemon = built("assetd")};
    assetd_client *client;
    REQUIRE(assetd_connect(&options, &client) == ASSETD_OK);
    return client;
}

/* Returns the folder for the sockets. */
static const char *enter_runtime(bool has_variable) {
    const char *scratch = enter_scratch();
    unsetenv("ASSETD_SOCKET");
    unsetenv("XDG_RUNTIME_DIR");
    setenv(has_variable ? "XDG_RUNTIME_DIR" : "TMPDIR", scratch, true);
    return has_variable ? format("%s/assetd", scratch) : format("%s/assetd-%u", scratch, geteuid());
}

TEST_CASES(the_users_only_daemon_is_found_and_several_are_listed, 2) {
    const char *folder = enter_runtime(_i);
    assetd_client *first = start_game("arena");
    REQUIRE_TEXT(output("status"), "arena");
    REQUIRE_TEXT(output("top"), "arena");
    REQUIRE_TEXT(output("why name"), "from arena");
    REQUIRE_TEXT(output("metrics"), "assetd_clients 1");
    REQUIRE_TEXT(output("trace --seconds 0.01"), "traceEvents");
    ck_assert_str_eq(output("get name"), "arena");
    REQUIRE(!strstr(output("status"), "refused"));

    assetd_client *second = start_game("editor");
    const char *choices = format("--socket %s/private-1.sock for arena, pid %d; "
                                 "--socket %s/private-2.sock for editor, pid %d\n",
                                 folder, getpid(), folder, getpid());
    require_failure("status", 1, choices);
    require_failure("walk --radius 1 0,0", 1, choices);
    ck_assert_str_eq(output(format("get name --socket %s/private-2.sock", folder)), "editor");
    assetd_disconnect(first);
    ck_assert_str_eq(output("get name"), "editor");
    assetd_disconnect(second);
    require_failure("status", 1, format("no daemon of yours listens in %s;", folder));
    ck_assert_str_eq(shell("ls -A %s", folder).out, "");
}

TEST(a_killed_daemons_socket_is_skipped_and_then_taken_over) {
    const char *folder = enter_runtime(true);
    assetd_client *first = start_game("arena");
    pid_t pid = atoi(strstr(output("status --json"), "\"pid\":") + strlen("\"pid\":"));
    assetd_client *second = start_game("editor");
    REQUIRE(pid > 0 && kill(pid, SIGKILL) == 0);
    assetd_disconnect(first);
    ck_assert_str_eq(output("get name"), "editor");
    assetd_disconnect(start_game("arena"));
    assetd_disconnect(second);
    ck_assert_str_eq(shell("ls -A %s", folder).out, "");
}

TEST(a_folder_that_others_can_write_is_not_used_and_the_game_still_runs) {
    const char *folder = enter_runtime(false);
    shell("mkdir -m 777 %s", folder);
    assetd_client *client = start_game("arena");
    ck_assert_int_eq(assetd_wait(client, assetd_acquire(client, "name", NULL), -1), ASSETD_OK);
    ck_assert_str_eq(shell("ls -A %s", folder).out, "");
    require_failure("status", 1, "no daemon of yours");
    assetd_disconnect(client);
}

TEST(a_units_socket_is_listed_without_starting_its_daemon) {
    const char *folder = enter_runtime(true);
    assetd_client *client = start_game("arena");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/unit.sock", folder);
    int unit = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    REQUIRE(bind(unit, &address, sizeof address) == 0 && listen(unit, 1) == 0);
    require_failure("status", 1, format("; --socket %s\n", address.sun_path));
    ck_assert_int_eq(accept(unit, NULL, NULL), -1);
    close(unit);
    assetd_disconnect(client);
}

TEST(get_gives_the_bytes_or_the_cause) {
    test_daemon daemon = start("");
    shell_result big = shell("ASSETD_SOCKET= assetctl get big.bin --socket '%s'", daemon.socket);
    ck_assert(big.status == 0 && big.out_bytes == 300000 && is_pattern(big.out, 1, 300000));
    ck_assert_str_eq(output("get empty"), "");
    ck_assert_str_eq(output("get -- -dash"), "dash");
    require_failure("get Orc.md3", 1, "orc.md3");
    require_failure("get ''", 1, "assetctl: ");
    require_failure("get big.bin >/dev/full", 1, "No space left");
    require_failure("get orc.md3 >&-", 1, "cannot write");
    require_failure("walk --radius 1 -5,-5 >/dev/full", 1, "No space left");
    daemon_stop(&daemon);
}

TEST(one_command_traces_a_leak_to_its_client_and_asset) {
    test_daemon daemon = start("");
    assetd_client *modest = daemon_connect(&daemon), *client = leak();
    for (int i = 0; i < 2; i++) {
        const char *text = output(i ? "top" : "status"), *first = strstr(text, "\nclient ");
        REQUIRE(first && !strchr(text, '\033'));
        const char *lines = format("%.*s", (int)(strstr(first + 1, "\nclient ") - first), first);
        REQUIRE_TEXT(lines, "le\"aky\\\\x1b[2J\\x0a");
        REQUIRE_TEXT(lines, format("pid %d", getpid()));
        REQUIRE_TEXT(lines, "293.0 KiB  asset  big.bin (3 leases, oldest ");
        REQUIRE_TEXT(text, "of 1.0 GiB");
    }
    REQUIRE_TEXT(output("--json top"), "\"clients\": 2");

    const char *why = output("why orc.md3");
    REQUIRE_TEXT(why,
                 "orc.md3: 3 B, leased\n  from mod\n  hides the one in base\n  held by client");
    REQUIRE_TEXT(why, ", through group menu (1 lease, ");
    ck_assert(!strstr(output("why big.bin"), "through") && !strchr(why, '\033'));
    REQUIRE_TEXT(output("why empty"), "absent\n  from base\n  held by no client\n");
    REQUIRE_TEXT(output("why orc.md3 --json"), "\"hides\": [\"base\"]");
    require_failure("why ocr.md3", 1, "orc.md3");
    assetd_disconnect(client);
    assetd_disconnect(modest);
    daemon_stop(&daemon);
}

TEST(metrics_keep_names_as_text_and_give_each_series_once) {
    test_daemon daemon = start("--set budget.load_ms=2.5");
    assetd_client *client = leak();
    for (int i = 0; i < 2; i++) {
        assetd_asset orc = assetd_acquire_blueprint(client, "orc", NULL);
        REQUIRE(assetd_wait(client, orc, -1) == ASSETD_OK);
        REQUIRE(assetd_report_pool(client, orc, &(assetd_pool_report){.live = 4}) == ASSETD_OK);
    }
    PUMP_UNTIL(client, strstr(output("metrics"), ",prefab=\"orc\"} 8\n"));
    const char *text = output("metrics");
    REQUIRE_TEXT(text, "# TYPE assetd_loads_total counter\nassetd_loads_total 2\n");
    REQUIRE_TEXT(text, "\nassetd_memory_cap_bytes 1073741824\n");
    REQUIRE_TEXT(text, "\nassetd_budget_limit_seconds{budget=\"load\"} 0.0025\n");
    REQUIRE_TEXT(text, ",client=\"le\\\"aky\\\\\\\\x1b[2J\\\\x0a\"} ");
    ck_assert_str_eq(output("metrics | sed 's/ [^ ]*$//' | sort | uniq -d"), "");
    REQUIRE_TEXT(output("metrics --json"),
                 quoted("{'labels': {'budget': 'load'}, 'value': 0.0025}"));
    REQUIRE_TEXT(output("status"), "  pool orc: ");
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

/* Its waiters never give up while the test does not pump it. */
static assetd_client *hold_and_wait(const char *arguments, test_daemon *daemon) {
    enter_scratch();
    write_numbered(0, 3, 600 * KIB);
    write_numbered(3, 1, 1000);
    *daemon = daemon_start("--mount content %s", arguments);
    assetd_client *client;
    REQUIRE(assetd_connect(&(assetd_options){.name = "hog"}, &client) == ASSETD_OK);
    load_asset(client, "0");
    acquire_numbered(client, 1, NULL);
    acquire_numbered(client, 2, NULL);
    catch_up(client);
    return client;
}

#define CAP_OR_QUOTA(size) (_i ? "--set limits.client_bytes=" size : "--set memory.cap=" size)

TEST_CASES(reports_show_what_waits_for_room_and_what_is_in_its_way, 2) {
    test_daemon daemon;
    assetd_client *client = hold_and_wait(CAP_OR_QUOTA("1M"), &daemon);
    assetd_asset small = acquire_numbered(client, 3, &(assetd_request){.no_wait = true});
    ck_assert_int_eq(arrive(client, small), _i ? ASSETD_LIMIT : ASSETD_NO_ROOM);
    REQUIRE_TEXT(assetd_last_error(client), "3: its 1000 bytes get no room under ");
    REQUIRE_TEXT(assetd_last_error(client), "Room is kept for 1, which the client hog (pid ");
    ck_assert(!strstr(assetd_last_error(client), "lacks"));

    PUMP_UNTIL(NULL, strstr(output("status"), "\n  is away"));
    const char *text = output("status");
    REQUIRE_TEXT(text, "\nroom     2 requests (1.2 MiB) waiting for room, up to ");
    REQUIRE_TEXT(text, "\n  has 2 requests (1.2 MiB) waiting for room, up to ");
    REQUIRE_TEXT(text, _i ? "so far, 2 under a quota; first is 1\n" : "so far; first is 1\n");
    ck_assert_int_ge(daemon_number(&daemon, "room.longest_ms"), 500);
    REQUIRE_TEXT(output("metrics"), "\nassetd_room_bytes 1228800\n");
    REQUIRE_TEXT(output("metrics | grep ^assetd_client_away"), "client=\"hog\"} 1\n");

    const char *first = output("why 1");
    REQUIRE_TEXT(first, "held by no client\n  waits for room for client 2, hog, pid ");
    REQUIRE_TEXT(first, "the client is away)\n");
    REQUIRE_TEXT(first,
                 _i ? "It holds 614400 bytes" : format("hog (pid %d) holds 614400", getpid()));
    ck_assert(strstr(first, "It lacks ") && !strstr(first, "Room is kept"));
    REQUIRE_TEXT(output("why 2"), "Room is kept for 1, ");
    REQUIRE_TEXT(output("why 0 --json"), "\"waiters\": []");
    assetd_disconnect(client);
    PUMP_UNTIL(NULL, daemon_number(&daemon, "room.waiters") == 0);
    daemon_stop(&daemon);
}

TEST_CASES(why_explains_a_cell_that_is_left_out, 2) {
    enter_scratch();
    write_numbered(0, 40, 60 * KIB);
    const char *cells = "'menu': {}";
    for (int i = 0; i < 40; i++)
        cells = format("%s, 'c%d': {'min': [%d, 0], 'max': [%d, 9], 'needs': ['%d']}", cells, i,
                       i * 10, i * 10 + 9, i);
    write_text("world.json", quoted(format("{'version': 1, 'cells': {%s}}", cells)));
    test_daemon daemon =
        daemon_start("--mount content --manifest world.json %s", CAP_OR_QUOTA("1M"));
    assetd_client *client = daemon_connect(&daemon);
    assetd_world *world;
    REQUIRE(assetd_world_create(client, NULL, &world) == ASSETD_OK);
    REQUIRE(assetd_focus_set(world, 0, &(assetd_focus){.at = {5, 5}, .radius = 999}) == ASSETD_OK);
    settle_world(client, world);
    PUMP_UNTIL(
        client,
        (read_world_events(client, world, 99, true),
         daemon_number(&daemon, "room.left_out_cells") + daemon_number(&daemon, "leases") == 40 &&
             daemon_number(&daemon, "leases") <= 14));
    int64_t loaded = daemon_number(&daemon, "leases");
    REQUIRE_TEXT(output("status"), format("\n  has %d cells left out\n", 40 - (int)loaded));
    const char *next = output(format("why c%d", (int)loaded)), *last = output("why c39");
    REQUIRE_TEXT(next, "  left out for client 2, ");
    REQUIRE_TEXT(next, "leave an eighth free");
    ck_assert_msg(!strstr(next, "not fit") && !strstr(next, "would pass"), "%s", next);
    REQUIRE_TEXT(last, _i ? "no room under its client's quota" : "no room under the memory cap");
    REQUIRE_TEXT(output("why c0"), "  held by client 2, ");
    REQUIRE_TEXT(output("why menu"), "held by no client\n");
    require_failure("why c40", 1, "c40");
    assetd_world_destroy(world);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(walk_prints_each_cell_and_object_as_authored) {
    test_daemon daemon = start("");
    char *rest = format("%s", output("walk -10,-10 --radius 5 --events 550,5,-1"));
    ck_assert(!strstr(rest, "0.100"));
    require_json(strsep(&rest, "\n"), "{'event': 'cell_ready', 'cell': 'camp'}");
    require_json(strsep(&rest, "\n"),
                 "{'event': 'spawn', 'cell': 'camp', 'id': 'chief', 'prefab': 'orc',"
                 " 'at': [-3, -4.5], 'components': {'health': {'points': 50, 'rate': 0.1},"
                 "   'tag': {}, 'look': {'model': {'asset': 'orc.md3'}, 'tint': [1, 0.5, 0]},"
                 "   'ai': {'foe': {'object': 'rock'}, 'on': true, 'cry': 'gr\xc3\xbc\\n'}},"
                 " 'children': [{'id': 'chief/axe', 'prefab': 'axe', 'at': [1, 0],"
                 "               'components': {}}]}");
    require_json(strsep(&rest, "\n"), "{'event': 'spawn', 'cell': 'camp', 'id': 'rock',"
                                      " 'prefab': 'axe', 'at': [-1, -2, 3], 'components': {}}");
    const char *gone = strstr(rest, quoted("{'event': 'cell_gone', 'cell': 'camp'}"));
    const char *despawn =
        strstr(rest, quoted("{'event': 'despawn', 'cell': 'camp', 'id': 'rock'}"));
    ck_assert(despawn && gone > despawn);
    require_json(strrchr(rest, '{'), "{'event': 'cell_gone', 'cell': 'keep'}");
    REQUIRE_TEXT(output("walk --radius=0 -10,-10"),
                 "at -10,-10\n  cell_ready camp\n  spawn      camp: chief (orc) at -3,-4.5\n");
    daemon_stop(&daemon);
}

TEST(walk_shows_what_a_map_editor_adds) {
    enter_scratch();
    write_text("maps/town.tmx",
               "<map orientation='orthogonal' width='4' height='4' tilewidth='16' tileheight='16'>"
               "<objectgroup name='zones'><object id='7' name='gate' class='door' x='1' y='2' "
               "rotation='45' visible='0'><properties><property name='key' value='red'/>"
               "</properties><polygon points='0,0 4,0.5 0,4'/></object></objectgroup></map>");
    test_daemon daemon = daemon_start("--mount maps --manifest maps/town.tmx");
    const char *text = output("walk --radius 1 --json 8,8");
    const char *const parts[] = {"'properties': {'key': 'red'}",
                                 "'name': 'gate', 'class': 'door', 'layer': 'zones'",
                                 "'shape': 'polygon', 'rotation': 45",
                                 "'points': [[0, 0], [4, 0.5], [0, 4]], 'hidden': true"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        REQUIRE_TEXT(text, quoted(parts[i]));
    daemon_stop(&daemon);
}

TEST(a_failed_cell_fails_the_walk_but_does_not_end_it) {
    test_daemon daemon = start("--set memory.cap=128K");
    shell_result result = shell("assetctl walk --radius 5 --events 550,5 -10,-10");
    ck_assert_int_eq(result.status, 1);
    REQUIRE_TEXT(result.err, "cell keep failed: ");
    REQUIRE_TEXT(result.out, quoted("{'event': 'cell_gone', 'cell': 'camp'}"));
    daemon_stop(&daemon);
}

TEST(a_walk_that_is_waiting_fails_when_its_daemon_goes) {
    enter_scratch();
    write_pattern("content/big.bin", 1, 4 << 20);
    write_text("world.json", quoted("{'version': 1, 'cells': {'keep': {'min': [0, 0], "
                                    "'max': [1, 1], 'needs': ['big.bin']}}}"));
    test_daemon daemon = daemon_start("--mount content --manifest world.json "
                                      "--set budget.tick_hz=1 --set budget.load_ms=0.001");
    pid_t pid = launch("exec assetctl walk --radius 1 0,0 >out 2>err", -1);
    PUMP_UNTIL(NULL, daemon_number(&daemon, "leases") > 0);
    daemon_stop(&daemon);
    ck_assert_int_eq(launch_finish(pid), 1);
    ck_assert(file_has("err", "the daemon went away"));
}

static int count_events(const char *category, const char *phase) {
    json_t *trace = json_load_file("trace.json", 0, NULL), *event;
    REQUIRE(trace);
    int count = 0;
    size_t index;
    json_array_foreach(json_object_get(trace, "traceEvents"), index, event) {
        const char *its_category, *its_phase;
        double time_us;
        count += json_unpack(event, "{sssssF}", "cat", &its_category, "ph", &its_phase, "ts",
                             &time_us) == 0 &&
                 !strcmp(its_category, category) && !strcmp(its_phase, phase) && time_us > 0;
    }
    json_decref(trace);
    return count;
}

TEST_CASES(a_trace_opens_whether_it_is_interrupted_or_loses_its_daemon, 2) {
    test_daemon daemon = start("");
    pid_t tracer = launch("exec assetctl trace --seconds 0 >trace.json 2>err", -1);
    PUMP_UNTIL(NULL, file_has("trace.json", "worker 0 slices"));
    assetd_client *client = leak();
    PUMP_UNTIL(NULL, file_has("trace.json", "\"menu\"") && file_has("trace.json", "\"tick\""));
    if (_i) {
        daemon_kill(&daemon);
        daemon_restart(&daemon);
    } else {
        kill(tracer, SIGINT);
    }
    ck_assert_int_eq(launch_finish(tracer), _i);
    ck_assert(_i ? file_has("err", "the daemon went away") : file_has("trace.json", "aky"));
    ck_assert(count_events("slice", "X") >= 2 && count_events("tick", "X") >= 1);
    ck_assert(count_events("request", "b") >= 2);
    ck_assert_int_eq(count_events("request", "b"), count_events("request", "e"));
    output("trace --seconds 0.01 >trace.json");
    ck_assert_int_eq(count_events("request", "b"), 0);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

static bool screen_has(int terminal, buffer *screen, const char *part) {
    char block[4096];
    ssize_t got = read(terminal, block, sizeof block);
    buffer_add(screen, block, MAX(got, 0));
    return strstr(screen->data, part);
}

TEST_CASES(top_draws_on_a_terminal_and_gives_it_back, 2) {
    test_daemon daemon = start("");
    assetd_client *client = leak();
    int terminal, far_end;
    REQUIRE(openpty(&terminal, &far_end, NULL, NULL, &(struct winsize){24, 80, 0, 0}) == 0 &&
            fcntl(terminal, F_SETFL, O_NONBLOCK) == 0);
    pid_t top = launch("TERM=xterm exec assetctl top <&3 >&3", far_end);
    buffer screen = {0};
    PUMP_UNTIL(NULL, screen_has(terminal, &screen, "q quits"));
    REQUIRE_TEXT(screen.data, "big.bin (3 leases");
    ck_assert(!strstr(screen.data, "\033[2J"));
    REQUIRE(_i ? kill(top, SIGINT) == 0 : write(terminal, "q", 1) == 1);
    ck_assert_int_eq(launch_finish(top), 0);
    PUMP_UNTIL(NULL, screen_has(terminal, &screen, "\033[?1049l"));
    struct termios keys;
    ck_assert(tcgetattr(far_end, &keys) == 0 && (keys.c_lflag & ECHO) && (keys.c_lflag & ICANON));
    buffer_free(&screen);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}
