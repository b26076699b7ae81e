#include "src/assets/own_content.h"

#include "base/array.h"
#include "src/assets/assets.h"
#include "src/assets/pump/connection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = PROTOCOL_NAME_BYTES + 1, TIMEOUT_S = 120 };

/* The daemon has another working directory. */
static bool make_absolute(const char *path, char out[PATH_BYTES], error *error) {
    *out = '\0';
    if (*path != '/' && *path && !getcwd(out, PATH_BYTES))
        return FAIL(error, ASSETD_IO, "%s: cannot find the working directory: %m", path);
    size_t used_bytes = strlen(out), room_bytes = PATH_BYTES - used_bytes;
    return (size_t)snprintf(out + used_bytes, room_bytes, "%s%s", *out ? "/" : "", path) <
               room_bytes ||
           FAIL(error, ASSETD_LIMIT, "the path \"%.60s...\" is longer than the limit of %d bytes",
                path, PROTOCOL_NAME_BYTES);
}

static bool add(own_content *own, uint16_t flags, uint64_t version, const char *text,
                error *error) {
    char *copy = strdup(text);
    if (!copy || !array_reserve(&own->parts, &own->capacity, own->count + 1, sizeof(own_part))) {
        free(copy);
        return fail_no_memory(error);
    }
    own->parts[own->count++] = (own_part){flags, version, copy};
    return true;
}

/* They are one part, since one manifest may use what another defines. A relative name that is not
 * on disk is an asset's path. */
static bool add_manifests(own_content *own, const char *const *names, error *error) {
    char lines[PATH_BYTES], path[PATH_BYTES];
    size_t used_bytes = 0;
    for (; *names; names++) {
        const char *name = *names;
        if (!*name || strchr(name, '\n'))
            return FAIL(error, ASSETD_INVALID, "the manifest \"%s\": its name is not one line",
                        name);
        if (*name != '/' && (access(name, F_OK) == 0 || errno == ENOTDIR)) {
            if (!make_absolute(name, path, error))
                return false;
            name = path;
        }
        used_bytes += (size_t)snprintf(lines + used_bytes, sizeof lines - used_bytes, "%s%s",
                                       used_bytes > 0 ? "\n" : "", name);
        if (used_bytes >= sizeof lines)
            return FAIL(error, ASSETD_LIMIT,
                        "the paths of the manifests are longer than the limit of %d bytes in all",
                        PROTOCOL_NAME_BYTES);
    }
    return used_bytes == 0 || add(own, ACQUIRE_MANIFESTS, 0, lines, error);
}

bool own_content_read(own_content *own, const assetd_options *options, error *error) {
    if (options->keep_version && !add(own, ACQUIRE_VERSION, 0, "", error))
        return false;
    char path[PATH_BYTES];
    for (const char *const *mount = options->mounts; mount && *mount; mount++)
        if (!make_absolute(*mount, path, error) || !add(own, 0, 0, path, error))
            return false;
    return !options->manifests || add_manifests(own, options->manifests, error);
}

bool own_content_copy(own_content *to, const own_content *from, error *error) {
    for (size_t i = 0; i < from->count; i++)
        if (!add(to, from->parts[i].flags, from->parts[i].version, from->parts[i].text, error))
            return false;
    return true;
}

void own_content_free(own_content *own) {
    for (size_t i = 0; i < own->count; i++)
        free(own->parts[i].text);
    free(own->parts);
}

static bool break_on_failure(client_request *request, error *error) {
    assetd_client *client = *(assetd_client **)request->owner_state;
    if (request->status <= ASSETD_PENDING || client->state != CONNECTION_OPEN)
        return true;
    error_set(error, request->status, "%s", client_request_failure(client, request));
    connection_break(client, error);
    return true;
}

static assetd_status await(assetd_client *client, const client_request *request) {
    uint64_t deadline_ns = stopwatch_now_ns() + TIMEOUT_S * NS_PER_S;
    for (;; client_sleep(client, deadline_ns)) {
        assetd_status status = client_pump_briefly(client);
        if (status == ASSETD_PENDING)
            return client_fail_with(client, &client->connection_error);
        if (status != ASSETD_OK || request->status == ASSETD_OK)
            return status;
        if (deadline_passed(deadline_ns))
            return client_fail(client, ASSETD_NO_DAEMON,
                               "the daemon gave no answer in %d s; is it stopped?", TIMEOUT_S);
    }
}

assetd_status own_content_send(assetd_client *client) {
    static const request_owner owner = {.state_bytes = sizeof(void *), .notify = break_on_failure};
    own_content *own = &client->own;
    for (size_t i = 0; i < own->count; i++) {
        own_part *part = &own->parts[i];
        acquire_spec spec = {.kind = LEASE_MOUNT,
                             .flags = part->flags | (i + 1 < own->count ? ACQUIRE_MORE : 0),
                             .owner = &owner};
        client_request *request = client_request_create(client, &spec, part->text, 0);
        if (!request)
            return client_no_memory(client);
        *(assetd_client **)request->owner_state = client;
        request->own.version = part->version;
        client_request_queue(client, request);
        local_mounts_changed(client);
        assetd_status status = await(client, request);
        if (status != ASSETD_OK)
            return status;
        part->version = request->own.version;
    }
    return ASSETD_OK;
}

static void send_absolute(const client_request *request, message *acquire) {
    acquire->text = request->owner_state;
}

static assetd_asset mount(assetd_client *client, uint16_t flags, const char *path) {
    static const request_owner relative = {.state_bytes = PATH_BYTES, .describe = send_absolute};
    char absolute[PATH_BYTES];
    acquire_spec spec = {.kind = LEASE_MOUNT, .flags = flags, .offset_bytes = stopwatch_now_ns()};
    if (client && !client->launcher && path && *path != '/') {
        error error;
        if (!make_absolute(path, absolute, &error)) {
            client_fail_with(client, &error);
            client->error_gave_zero = true;
            return (assetd_asset){0};
        }
        spec.owner = &relative;
    }
    assetd_asset made = client_acquire(client, &spec, path, NULL);
    client_view *view;
    if (spec.owner && made.id && client_find(client, made, &view) == ASSETD_OK)
        memcpy(view->parent->owner_state, absolute, strlen(absolute) + 1);
    return made;
}

assetd_asset assetd_mount(assetd_client *client, const char *path) {
    return mount(client, 0, path);
}

assetd_asset assetd_mount_below(assetd_client *client, const char *path) {
    return mount(client, ACQUIRE_BELOW, path);
}
