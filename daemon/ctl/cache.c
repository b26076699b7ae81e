/* `assetctl cache`: shows or clears a disk cache. It works on the folder, so it needs no daemon. */
#include "ctl/show.h"
#include "files/disk_cache.h"
#include "settings/settings.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct tally {
    bool clears;
    long long count, size_bytes;
} tally;

static bool take_result(void *user, const char *path, const struct stat *status) {
    tally *tally = user;
    tally->count++;
    tally->size_bytes += (long long)disk_cache_footprint((uint64_t)status->st_size);
    return !tally->clears || unlink(path) == 0 || errno == ENOENT;
}

static int report(const command *command, const char *folder, long long limit_bytes) {
    tally found = {.clears = command_option(command, "clear")};
    if (!folder)
        return command_complain(COMMAND_FAILED, NO_CACHE_FOLDER);
    if (!disk_cache_visit(folder, take_result, &found))
        return command_complain(COMMAND_FAILED, "%s: %s", folder, strerror(errno));
    if (command->json)
        return show_json(json_pack("{so sI sI sI sb}", "folder", show_string(folder), "limit_bytes",
                                   limit_bytes, "results", found.count, "bytes", found.size_bytes,
                                   "cleared", found.clears))
                   ? COMMAND_DONE
                   : COMMAND_FAILED;
    printf("%s: %s%s, %s (cache.size is %s)\n", show_text(folder).text,
           found.clears ? "cleared " : "", show_count(found.count, "result").text,
           show_bytes(found.size_bytes).text, limit_bytes ? show_bytes(limit_bytes).text : "off");
    return COMMAND_DONE;
}

static int report_for_daemon(command *command) {
    json_t *status = command_ask(command, QUERY_STATUS, NULL);
    int exit_status = status ? report(command, json_string_value(answer_at(status, "cache.folder")),
                                      answer_number(status, "cache.limit_bytes"))
                             : COMMAND_FAILED;
    json_decref(status);
    return exit_status;
}

int command_cache(command *command) {
    const char *named = getenv("ASSETD_SOCKET");
    if (!command_option(command, "config") && !command_option(command, "set") &&
        (command->socket || (named && *named)))
        return report_for_daemon(command);
    settings settings = {0};
    error error;
    int status = settings_read(&settings, command->arguments, &error)
                     ? report(command, settings.cache_folder, (long long)settings.cache_bytes)
                     : command_complain(COMMAND_FAILED, "%s", error.text);
    settings_free(&settings);
    return status;
}
