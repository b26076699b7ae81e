/* assetd.h: ask for assets, and read them from shared memory.
 *
 *     const char *mounts[] = {"content", NULL};
 *     assetd_client *client;
 *     if (assetd_connect(&(assetd_options){.mounts = mounts}, &client) != ASSETD_OK)
 *         fprintf(stderr, "%s\n", assetd_last_error(client));
 *
 *     assetd_asset wall = assetd_acquire(client, "textures/wall.tga", NULL);
 *     const void *data;
 *     size_t size;
 *     while (assetd_view(client, wall, &data, &size) == ASSETD_PENDING) {
 *         assetd_pump(client, 200);
 *         draw_a_frame();
 *     }
 *     assetd_release(client, wall);
 *     assetd_disconnect(client);
 *
 * Calls only queue; assetd_pump does the I/O. Only connecting, waiting, stat and listing block.
 * One thread at a time uses a client. A forked child may only disconnect, which sends nothing.
 * In every options struct zero is the default, NULL is all defaults, and `reserved` must be zero.
 */
#ifndef ASSETD_H
#define ASSETD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Everything after ASSETD_PENDING is a failure. The numbers never change; more may be added. */
typedef enum assetd_status {
    ASSETD_OK = 0,
    ASSETD_PENDING = 1,      /* not yet */
    ASSETD_INVALID = 2,      /* a bad argument, path, setting or manifest */
    ASSETD_STALE = 3,        /* a zero handle, or one whose life has ended */
    ASSETD_NOT_FOUND = 4,    /* no such asset, group, prefab, cell or object */
    ASSETD_DAMAGED = 5,      /* the bytes are not what their container declares */
    ASSETD_UNSUPPORTED = 6,  /* encryption, an unknown codec, a newer format */
    ASSETD_NO_ROOM = 7,      /* does not fit under the daemon's memory cap */
    ASSETD_NO_MEMORY = 8,    /* an allocation failed */
    ASSETD_IO = 9,           /* the system refused a read or another call */
    ASSETD_LIMIT = 10,       /* past a limit in docs/limits.md */
    ASSETD_DENIED = 11,      /* not allowed to this user, client or role */
    ASSETD_NO_DAEMON = 12,   /* the daemon cannot be reached or started */
    ASSETD_PROTOCOL = 13,    /* a malformed message */
    ASSETD_MISMATCH = 14,    /* authored values do not fit the registered components */
    ASSETD_IN_HOOK = 15,     /* refused from inside a hook */
    ASSETD_OUT_OF_ORDER = 16 /* record bytes with a gap before them, or seen already */
} assetd_status;

typedef struct assetd_client assetd_client;

/* A request for an asset, or for a set of them such as a group. */
typedef struct assetd_asset {
    uint64_t id;
} assetd_asset;

/* Connecting */

/* Name a `socket`, or describe a private daemon with `mounts`, `manifests`, `settings` or `config`.
 * With neither, $ASSETD_SOCKET names the socket. Each list ends with NULL. */
typedef struct assetd_options {
    const char *socket;
    const char *const *mounts;    /* directories and zips, PATH or PATH::PREFIX; later ones win */
    const char *const *manifests; /* JSON manifests, Tiled maps and Tiled worlds */
    const char *const *settings;  /* such as "memory.cap=256M" */
    const char *config;           /* a configuration file */
    const char *daemon;           /* the assetd program, if the library should not look for it */
    const char *name;             /* this client in `assetctl status`; default: the program's */
    uint64_t reserved[8];
} assetd_options;

/* A failed connect still gives a client, to ask for the error and to disconnect. It gives NULL only
 * when out of memory, and every call accepts that. */
assetd_status assetd_connect(const assetd_options *options, assetd_client **client);

/* Gives another client of the same daemon, a private one too, to hand to another thread. */
assetd_status assetd_connect_same(assetd_client *existing, assetd_client **client);

/* Ends every request and every view. A private daemon exits with its last client, whose disconnect
 * waits for that. */
void assetd_disconnect(assetd_client *client);

/* Explains the last call that failed. The text lasts until the next one does. */
const char *assetd_last_error(const assetd_client *client);

/* The status of that call, which a zero handle cannot carry. */
assetd_status assetd_last_status(const assetd_client *client);

/* Sends what is queued and takes in answers, for at most about `budget_us`; 0 sets no limit. Gives
 * ASSETD_PENDING while it is reconnecting. Views stay valid and calls still queue meanwhile, and
 * assetd_last_error says why the last attempt failed. After ASSETD_NO_MEMORY nothing is lost: pump
 * again. */
assetd_status assetd_pump(assetd_client *client, uint32_t budget_us);

/* A descriptor for the caller's own loop, readable when a pump has work to do. It stays the same
 * across reconnects, and the client owns it. Gives -1 on failure. */
int assetd_descriptor(assetd_client *client);

/* Holding assets */

/* Loads go by earliest deadline, then highest priority, then arrival. */
typedef struct assetd_request {
    int32_t priority;
    uint32_t deadline_ms; /* from now; 0 is none. A late asset still arrives */
    void *user;           /* comes back in events */
    uint64_t reserved[4];
} assetd_request;

/* Asks for an asset and all that it needs. A load's failure shows in assetd_view, assetd_wait and
 * the events, and its handle is released like any other. Bad arguments give a zero handle.
 * What the client holds already is usually ready at once. */
assetd_asset assetd_acquire(assetd_client *client, const char *path, const assetd_request *request);

/* Asks for part of a file, which may be larger than the daemon's cap, and for none of its needs. A
 * range that passes the file's end is cut short there, as in pread. */
assetd_asset assetd_acquire_range(assetd_client *client, const char *path, uint64_t offset_bytes,
                                  uint64_t size_bytes, const assetd_request *request);

/* Asks for a manifest's group as one request. Its own view is empty: see assetd_member. */
assetd_asset assetd_acquire_group(assetd_client *client, const char *name,
                                  const assetd_request *request);

/* Ends the request and its views, and cancels what has not loaded. */
void assetd_release(assetd_client *client, assetd_asset asset);

/* Replaces the priority and the deadline of a request. Its `user` stays. */
assetd_status assetd_reschedule(assetd_client *client, assetd_asset asset,
                                const assetd_request *request);

/* Blocks until the asset is in, with the load budget lifted for it. A negative timeout waits for
 * ever, through a reconnect too; one that runs out gives ASSETD_PENDING; 0 pumps once. */
assetd_status assetd_wait(assetd_client *client, assetd_asset asset, int timeout_ms);

/* Gives ASSETD_PENDING, the bytes, or the load's failure. The bytes are read-only, aligned to 64,
 * followed by a zero byte, readable from any thread, and unchanged until release. `data` and `size`
 * may be NULL. */
assetd_status assetd_view(assetd_client *client, assetd_asset asset, const void **data,
                          size_t *size);

/* The status that assetd_view gives, with the bytes loaded of all that the request needs. Both are
 * 0 until the daemon answers. `done_bytes` never goes back, and reaches a total above 0 only with
 * ASSETD_OK. */
assetd_status assetd_progress(assetd_client *client, assetd_asset asset, uint64_t *done_bytes,
                              uint64_t *total_bytes);

/* What came with a loaded request: a group's assets, or what an asset, prefab or cell needs. The
 * handle is borrowed: it can be viewed at once, needs no release, and ends with `parent`, as `path`
 * does. Past the last index, or for another path, these give ASSETD_NOT_FOUND. */
assetd_status assetd_member(assetd_client *client, assetd_asset parent, size_t index,
                            const char **path, assetd_asset *member);
assetd_status assetd_member_find(assetd_client *client, assetd_asset parent, const char *path,
                                 assetd_asset *member);

/* Lifts the daemon's load budget, for a loading screen, until turned off or disconnected. */
assetd_status assetd_burst(assetd_client *client, bool on);

/* Mounts a directory or zip (PATH or PATH::PREFIX) over a private daemon's others, until the handle
 * is released. Requests made after this call see it. Wait on the handle to learn of a failure. */
assetd_asset assetd_mount(assetd_client *client, const char *path);

/* The same, under all the others: it serves only what they lack. */
assetd_asset assetd_mount_below(assetd_client *client, const char *path);

/* Images and sounds */

/* R, G, B, A at 8 bits, with straight alpha, top row first, and no padding. */
typedef struct assetd_image {
    const uint8_t *pixels;
    uint32_t width, height;
    uint64_t reserved[2];
} assetd_image;

/* Interleaved, at the file's own rate. A frame is one sample for each channel. */
typedef struct assetd_sound {
    const int16_t *samples;
    uint64_t frames;
    uint32_t channels, rate_hz;
    uint64_t reserved[2];
} assetd_sound;

/* As assetd_acquire, but the daemon decodes the file. An image is a PNG, JPEG, TGA or BMP, and a
 * sound is Ogg Vorbis, Opus, FLAC, MP3 or WAV. The file's bytes tell which, and not its name. */
assetd_asset assetd_acquire_image(assetd_client *client, const char *path,
                                  const assetd_request *request);
assetd_asset assetd_acquire_sound(assetd_client *client, const char *path,
                                  const assetd_request *request);

/* As assetd_view. They return ASSETD_INVALID for an asset that did not arrive in that form. */
assetd_status assetd_view_image(assetd_client *client, assetd_asset asset, assetd_image *image);
assetd_status assetd_view_sound(assetd_client *client, assetd_asset asset, assetd_sound *sound);

typedef enum assetd_delivery {
    ASSETD_DELIVER_BYTES = 0, /* the default */
    ASSETD_DELIVER_DECODED = 1,
    ASSETD_DELIVER_NOTHING = 2 /* they are not loaded, and are not members */
} assetd_delivery;

/* Chooses how images and sounds arrive when they are members: of a group, prefab or cell, or of
 * what an asset needs. A member's extension tells whether it is an image or a sound. The choice
 * holds for the requests and the worlds that are made after this call. */
assetd_status assetd_set_delivery(assetd_client *client, assetd_delivery images,
                                  assetd_delivery sounds);

/* Events */

typedef enum assetd_event_kind {
    ASSETD_EVENT_READY = 1,
    ASSETD_EVENT_FAILED = 2,
    ASSETD_EVENT_CHANGED = 3,      /* the content differs now: acquire again for the new bytes */
    ASSETD_EVENT_RECONNECTED = 4,  /* the daemon was lost, and is back */
    ASSETD_EVENT_RELOAD_FAILED = 5 /* a changed manifest or pack is bad, and the old one stays */
} assetd_event_kind;

/* The texts last until the asset is released; with no asset, until the next pump. */
typedef struct assetd_event {
    assetd_event_kind kind;
    assetd_status status;
    assetd_asset asset;
    void *user;
    const char *name;    /* as it was asked for, or "" */
    const char *message; /* the cause of a failure, or "" */
    uint64_t reserved[4];
} assetd_event;

/* Takes the oldest event, if there is one. Skip kinds that you do not know. Reading events is
 * optional: they do not pile up, and a release drops its asset's. */
bool assetd_next_event(assetd_client *client, assetd_event *event);

/* Looking without loading */

typedef struct assetd_entry {
    const char *path; /* lasts until the client's next stat or listing */
    uint64_t size_bytes;
    bool is_folder;
    /* Only assetd_stat sets these. They are zero where the daemon does not know, or is of 1.0. */
    int64_t modified_s; /* since 1970 */
    const char *mount;  /* that has the file, as it was named. Lasts as `path` does */
#if UINTPTR_MAX == UINT32_MAX
    uint32_t reserved;
#endif
} assetd_entry;

assetd_status assetd_stat(assetd_client *client, const char *path, assetd_entry *entry);

/* The files and folders that match, sorted by path. In a pattern `*` stays within a folder and `**`
 * crosses folders. The array lasts until the client's next stat or listing. */
assetd_status assetd_list(assetd_client *client, const char *pattern, const assetd_entry **entries,
                          size_t *count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
