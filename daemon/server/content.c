/* Opens the mounts and the manifests, and replaces them while games run. */
#include "server/session.h"

#include "server/log.h"
#include "server/notify.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool add_problem(buffer *problems, const error *error) {
    buffer_printf(problems, "%s\n", error->text);
    return false;
}

static bool map_cells(const manifest *manifest, cell_index *cell_index) {
    indexed_cell *cells = malloc((manifest_cell_count(manifest) + 1) * sizeof *cells);
    if (!cells)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < manifest_cell_count(manifest); i++) {
        const manifest_cell *cell = manifest_cell_at(manifest, i);
        if (cell->dimensions == 0)
            continue;
        cells[count].name = cell->name;
        for (unsigned axis = 0; axis < 3; axis++) {
            cells[count].box.min[axis] = axis < cell->dimensions ? cell->min[axis] : -INFINITY;
            cells[count].box.max[axis] = axis < cell->dimensions ? cell->max[axis] : INFINITY;
        }
        count++;
    }
    return cell_index_build(cell_index, cells, count);
}

static void drop_manifest(content *content) {
    cell_index_free(&content->cell_index);
    if (content->manifest)
        manifest_destroy(content->manifest);
    content->manifest = NULL;
}

/* On failure the content keeps the manifest that it had. */
static bool load_manifest(content *content, const settings *settings, buffer *problems) {
    manifest *loaded = manifest_load((const char *const *)settings->manifests.items,
                                     settings->manifests.count, content->catalog, problems);
    if (!loaded)
        return false;
    cell_index cell_index;
    if (!map_cells(loaded, &cell_index)) {
        manifest_destroy(loaded);
        buffer_printf(problems, "out of memory\n");
        return false;
    }
    drop_manifest(content);
    content->manifest = loaded;
    content->cell_index = cell_index;
    return true;
}

static bool follow(const content *content, error *error) {
    size_t count;
    const char *const *files = manifest_files(content->manifest, &count);
    return !content->watch || watch_follow(content->watch, content->catalog, files, count, error);
}

static void drop_content(content *content) {
    if (content->watch)
        watch_destroy(content->watch);
    drop_manifest(content);
    if (content->catalog)
        catalog_destroy(content->catalog);
    *content = (struct content){0};
}

bool content_mount(catalog *catalog, const char *spec, uint32_t *id, error *error) {
    if (!catalog_mount(catalog, spec, NULL, id, error))
        return false;
    const char *line = catalog_mount_info(catalog, catalog_mount_count(catalog) - 1).left_out;
    for (size_t length; (length = strcspn(line, "\n")) > 0; line += length + (line[length] != '\0'))
        log_line("%.*s", (int)length, line);
    return true;
}

static bool mount_all(server *server, catalog *catalog, const settings *settings, error *error) {
    uint32_t id;
    for (size_t i = 0; i < settings->mounts.count; i++)
        if (!content_mount(catalog, settings->mounts.items[i], &id, error))
            return false;
    LIST_EACH (link, &server->mounts) {
        request *added = CONTAINER_OF(link, request, in_server);
        if (!content_mount(catalog, added->name, &added->next_mount_id, error))
            return false;
    }
    return true;
}

static bool build(server *server, content *content, const settings *settings, buffer *problems) {
    error error;
    fail_no_memory(&error);
    catalog_options options = {.ignore_case = settings->ignore_case,
                               .follow_links = settings->follow_links,
                               .watched = settings->watch};
    content->catalog = catalog_create(&options);
    if (!content->catalog || !mount_all(server, content->catalog, settings, &error))
        return add_problem(problems, &error);
    /* The watch comes first, so that a manifest saved while it is being read is not missed. */
    if (settings->watch && (!(content->watch = watch_create(&error)) ||
                            !watch_follow(content->watch, content->catalog,
                                          (const char *const *)settings->manifests.items,
                                          settings->manifests.count, &error)))
        return add_problem(problems, &error);
    if (!load_manifest(content, settings, problems))
        return false;
    return follow(content, &error) || add_problem(problems, &error);
}

static void on_watch(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    watch_read(poll->data, stopwatch_now_ns());
}

/* Builds the content that the settings describe, and puts it in the place of the old. */
static bool replace(server *server, const settings *settings, buffer *problems) {
    content fresh = {0};
    uv_poll_t *poll = NULL;
    bool built = build(server, &fresh, settings, problems);
    if (built && fresh.watch) {
        poll =
            server_poll(server, watch_descriptor(fresh.watch), UV_READABLE, on_watch, fresh.watch);
        built = poll != NULL;
    }
    if (!built) {
        drop_content(&fresh);
        return false;
    }
    content_close(server);
    server->content = fresh;
    server->watch_poll = poll;
    LIST_EACH (link, &server->mounts) {
        request *added = CONTAINER_OF(link, request, in_server);
        added->mount_id = added->next_mount_id;
    }
    own_heap_trim();
    return true;
}

bool content_open(server *server, buffer *problems) {
    return replace(server, &server->settings, problems);
}

void content_close(server *server) {
    server_unpoll(server->watch_poll);
    server->watch_poll = NULL;
    drop_content(&server->content);
}

static void announce_change(server *server) {
    server->store.now_ns = stopwatch_now_ns();
    server->store.generation++;
    requests_check_all(server);
    requests_retry(server, true);
    worlds_refresh(&server->worlds);
}

void content_remounted(server *server) {
    error error;
    if (!follow(&server->content, &error))
        log_line("%s", error.text);
    announce_change(server);
}

/* Shows what went wrong to the log, to `status` and to the games. */
static void end_reload(server *server, bool good, buffer *problems) {
    error *cause = &server->reload_error;
    error_set(cause, good ? ASSETD_OK : ASSETD_INVALID, "%s",
              good || problems->size_bytes ? "" : "out of memory");
    for (char *line, *rest = problems->data; (line = strsep(&rest, "\n")) && *line;) {
        log_line("not reloaded: %s", line);
        error_set(cause, ASSETD_INVALID, "%s%s%s", cause->text, *cause->text ? "; " : "", line);
    }
    buffer_free(problems);
    server->reloads += good;
    LIST_EACH (link, &server->sessions) {
        session *each = CONTAINER_OF(link, session, in_server);
        each->reload_unsent = !good && each->greeted;
        session_mark_dirty(each);
    }
}

static bool read_settings(server *server, settings *wanted, buffer *problems) {
    error error;
    if (!settings_load(wanted, server->argc, server->argv, &error))
        return add_problem(problems, &error);
    const char *fixed = settings_needing_restart(&server->settings, wanted);
    if (fixed)
        buffer_printf(problems, "%s changes only at a start; put it back, or restart\n", fixed);
    return !fixed;
}

void content_reload_all(server *server) {
    notify_reloading();
    buffer problems = {0};
    settings wanted;
    bool good = read_settings(server, &wanted, &problems) && replace(server, &wanted, &problems);
    settings_free(good ? &server->settings : &wanted);
    if (good) {
        server->settings = wanted;
        server->manifest_behind = false;
        server_configure(server);
        announce_change(server);
        log_line("reloaded the settings and the content");
    }
    end_reload(server, good, &problems);
    notify_ready();
}

static void apply_watched(server *server) {
    content *content = &server->content;
    buffer problems = {0};
    error error;
    watch_changes changes = {0};
    bool good =
        watch_apply(content->watch, content->catalog, server->store.now_ns, &changes, &error) ||
        add_problem(&problems, &error);
    if (good && !changes.content && !changes.files)
        return;
    /* A manifest that was refused may only have lacked an asset that has now come. */
    if (changes.files || (changes.content &&
                          (server->manifest_behind || manifest_maps_changed(content->manifest)))) {
        server->manifest_behind = !load_manifest(content, &server->settings, &problems);
        good &=
            !server->manifest_behind && (follow(content, &error) || add_problem(&problems, &error));
    }
    announce_change(server);
    end_reload(server, good, &problems);
}

uint64_t content_step(server *server) {
    if (!server->content.watch)
        return NEVER_NS;
    if (watch_due_ns(server->content.watch) <= server->store.now_ns)
        apply_watched(server);
    return watch_due_ns(server->content.watch);
}
