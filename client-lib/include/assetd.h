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
 * An asset is a file, named by its path. A request is one thing that a client has asked for, and a
 * handle stands for that request. A view is the pointer and the size of a loaded asset.
 *
 * Most calls only queue a message, and assetd_pump does the I/O. Only the calls that connect,
 * disconnect, fork, wait, stat, list or acquire a load list can block, and those that
 * assetd_publish names. Only one thread at a time
 * may use a client. To use a client in a forked child, fork with assetd_fork.
 *
 * In every options struct, a zero field means the default, and `reserved` must be zero. NULL in
 * place of the struct means all defaults.
 */
#ifndef ASSETD_H
#define ASSETD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Everything after ASSETD_PENDING is a failure. The numbers never change; more may be added. */
typedef enum assetd_status {
    ASSETD_OK = 0,
    ASSETD_PENDING = 1,       /* not finished yet */
    ASSETD_INVALID = 2,       /* a bad argument, path, setting or manifest */
    ASSETD_STALE = 3,         /* the handle is zero, or has ended */
    ASSETD_NOT_FOUND = 4,     /* no such asset, group, prefab, cell or object */
    ASSETD_DAMAGED = 5,       /* a file or a zip is damaged */
    ASSETD_UNSUPPORTED = 6,   /* encryption, an unknown codec, a newer format or protocol */
    ASSETD_NO_ROOM = 7,       /* does not fit under the daemon's memory cap */
    ASSETD_NO_MEMORY = 8,     /* an allocation failed */
    ASSETD_IO = 9,            /* the system refused a read or another call */
    ASSETD_LIMIT = 10,        /* past a limit in docs/limits.md */
    ASSETD_DENIED = 11,       /* not allowed to this user, client or role */
    ASSETD_NO_DAEMON = 12,    /* the daemon cannot be reached or started */
    ASSETD_PROTOCOL = 13,     /* a malformed message */
    ASSETD_MISMATCH = 14,     /* authored values do not fit the registered components */
    ASSETD_IN_HOOK = 15,      /* refused from inside a hook */
    ASSETD_OUT_OF_ORDER = 16, /* a record's changes were skipped or repeated */
    ASSETD_NOT_BUILT = 17     /* build this derived data, and call assetd_publish */
} assetd_status;

typedef struct assetd_client assetd_client;

/* The handle of a request: for an asset, a group, a prefab, a cell or a mount. */
typedef struct assetd_asset {
    uint64_t id;
} assetd_asset;

/* Connecting */

/* To use a shared daemon, set `socket`. `mounts` and `manifests` are then this client's own, over
 * the daemon's, and must lie under its content.client_root. To start a private daemon, set
 * `mounts`, `manifests`, `settings` or `config`, and no `socket`. If you set none of these,
 * $ASSETD_SOCKET names the socket. Each list ends with NULL. */
typedef struct assetd_options {
    const char *socket;
    const char *const *mounts;    /* folders and zips, PATH or PATH::PREFIX; the last one wins */
    const char *const *manifests; /* JSON manifests, Tiled maps and Tiled worlds */
    const char *const *settings;  /* such as "memory.cap=256M" */
    const char *config;           /* a configuration file */
    const char *daemon;           /* the assetd program, if the library should not look for it */
    const char *name;             /* shown in `assetctl status`; default: the program's name */
    /* On a shared daemon, keeps the content as it is now, through reloads and restarts. A file that
     * the daemon can no longer read as it was fails with ASSETD_IO, and never gives newer bytes. */
    bool keep_version;
    uint64_t reserved[7];
} assetd_options;

/* Sets `client` even after a failure, so that you can read the error and disconnect. `client` is
 * NULL only if memory ran out, and every call accepts a NULL client. */
assetd_status assetd_connect(const assetd_options *options, assetd_client **client);

/* Makes a second client of the same daemon, for another thread. The daemon may be private. The
 * new client has the mounts and manifests of the first client's options, and its content version.
 */
assetd_status assetd_connect_same(assetd_client *existing, assetd_client **client);

/* Forks, and returns as fork does. In both processes the client goes on, each on its own, with its
 * handles, views, pins, unread events, streams, mounts, worlds and scenes. Their bytes are not
 * copied, and nothing that one process does changes them for the other. The process's other clients
 * stay the parent's: in the child their calls fail with ASSETD_INVALID, as after a plain fork.
 *
 * It waits for one answer from the daemon, unless that is down. A failure makes no child, and sets
 * errno and assetd_last_error. EAGAIN is for one of the daemon's limits, such as limits.clients. */
pid_t assetd_fork(assetd_client *client);

/* Names the version of the daemon's content that the client keeps, as `assetctl status` does in
 * hexadecimal. Returns 0 without `keep_version`. */
uint64_t assetd_content_version(const assetd_client *client);

/* Ends every request, and every view that is not pinned. A private daemon exits when its last
 * client in any process disconnects. That call waits for the exit, if its process started the
 * daemon. */
void assetd_disconnect(assetd_client *client);

/* Explains the last call that failed. The text lasts until another call fails. */
const char *assetd_last_error(const assetd_client *client);

/* Returns the status of the last call that failed. Use it when a call returns a zero handle. */
assetd_status assetd_last_status(const assetd_client *client);

/* Sends the queued messages and receives answers, for at most about `budget_us`. 0 sets no limit.
 *
 * Returns ASSETD_PENDING while the client is reconnecting. During that time views stay valid, calls
 * still queue, and assetd_last_error says why the last attempt failed. After ASSETD_NO_MEMORY
 * nothing is lost, so pump again. */
assetd_status assetd_pump(assetd_client *client, uint32_t budget_us);

/* Returns a descriptor for your own poll loop, or -1 on failure. The descriptor is readable when a
 * pump has work to do. It stays the same across reconnects. Do not close it. */
int assetd_descriptor(assetd_client *client);

/* Requests */

/* The earliest deadline loads first, then the highest priority, then the oldest request. */
typedef struct assetd_request {
    int32_t priority;
    uint32_t deadline_ms; /* from now; 0 is none. A late asset still arrives */
    void *user;           /* comes back in events */
    /* A request that lacks room waits while room can come. With this it fails at once, for code
     * that has a fallback. */
    bool no_wait;
    uint64_t reserved[3];
} assetd_request;

/* Asks for an asset, and for the assets that a manifest says it needs. Returns a zero handle if an
 * argument is bad. If the load fails, assetd_view, assetd_wait and an event report the failure, and
 * you must still release the handle. If the client already holds the asset, the request is usually
 * ready at once. */
assetd_asset assetd_acquire(assetd_client *client, const char *path, const assetd_request *request);

/* Asks for part of a file. The file may be larger than the daemon's memory cap. The assets that the
 * file needs are not loaded. A range that passes the file's end is cut short there, as in pread. */
assetd_asset assetd_acquire_range(assetd_client *client, const char *path, uint64_t offset_bytes,
                                  uint64_t size_bytes, const assetd_request *request);

/* Asks for a manifest's group as one request. The group's own view is empty. Use assetd_member to
 * get its assets. */
assetd_asset assetd_acquire_group(assetd_client *client, const char *name,
                                  const assetd_request *request);

/* Loads a manifest's load list ahead, in order, so that this client's later acquires of its assets
 * are ready at once. `assetctl record` makes such a list. The call blocks for one round trip, and
 * returns a zero handle if there is no such list. The list skips assets that fail, and lets go of
 * its assets when a request of any client needs the room. You need not wait for the handle,
 * which is ready when the list has loaded all that it can. It has no bytes and no members. */
assetd_asset assetd_acquire_load_list(assetd_client *client, const char *name,
                                      const assetd_request *request);

/* Ends the request and its views, and cancels what has not loaded. */
void assetd_release(assetd_client *client, assetd_asset asset);

/* Replaces the priority and the deadline of a request. Its `user` and `no_wait` stay. */
assetd_status assetd_reschedule(assetd_client *client, assetd_asset asset,
                                const assetd_request *request);

/* Blocks until the request has loaded or failed. The daemon's load budget does not apply to that
 * request. Returns ASSETD_PENDING if the time runs out. A timeout of 0 pumps once. A negative
 * timeout waits for ever, even across a reconnect. */
assetd_status assetd_wait(assetd_client *client, assetd_asset asset, int timeout_ms);

/* Returns ASSETD_PENDING, or the load's failure, or ASSETD_OK with the bytes. The bytes are
 * read-only, aligned to 64, and followed by a zero byte. Any thread may read them, and they do not
 * change until the release. `data` and `size` may be NULL. */
assetd_status assetd_view(assetd_client *client, assetd_asset asset, const void **data,
                          size_t *size);

/* Returns the same status as assetd_view, and tells which content of its file a handle has. The
 * ranges of a file belong together if their versions are equal. `file_bytes` is the size of the
 * whole that a range is a part of. Either pointer may be NULL. */
assetd_status assetd_file_version(assetd_client *client, assetd_asset asset, uint64_t *version,
                                  uint64_t *file_bytes);

/* Returns the same status as assetd_view. The counts cover the whole request, with its members, and
 * both are 0 until the daemon answers. `done_bytes` never goes down. It reaches a total above 0
 * only when the status is ASSETD_OK. */
assetd_status assetd_progress(assetd_client *client, assetd_asset asset, uint64_t *done_bytes,
                              uint64_t *total_bytes);

/* Finds a member of a loaded request, by index or by path. The members are a group's assets, or the
 * assets that an asset, prefab or cell needs. A member's handle can be viewed at once, and needs no
 * release. The handle and `path` last as long as `parent`. Returns ASSETD_NOT_FOUND if there is no
 * such member. */
assetd_status assetd_member(assetd_client *client, assetd_asset parent, size_t index,
                            const char **path, assetd_asset *member);
assetd_status assetd_member_find(assetd_client *client, assetd_asset parent, const char *path,
                                 assetd_asset *member);

/* Lets go of one member's bytes, as when a texture is on the GPU. Its request or cell stays, and is
 * charged only for the rest. The member keeps its handle, index and path, but viewing it returns
 * ASSETD_STALE. To get the bytes again, acquire its path. A second drop does nothing. */
assetd_status assetd_member_drop(assetd_client *client, assetd_asset member);

/* Returns a member's path, or the path or name that a request asked for, whatever its status. The
 * text lasts as long as the handle. Returns NULL for a stale handle. */
const char *assetd_path(assetd_client *client, assetd_asset asset);

/* Keeps the view of a loaded handle valid until assetd_unpin, for a job on another thread. The view
 * then outlasts a release, a drop, its cell, a daemon's restart and assetd_disconnect. A pin keeps
 * only that view, and not the handle or its members. After a failure `pin` is NULL. */
typedef struct assetd_pinned assetd_pinned;
assetd_status assetd_pin(assetd_client *client, assetd_asset asset, assetd_pinned **pin);

/* Any thread may call this, once for each pin. It takes no lock, and makes assetd_descriptor
 * readable. The next pump frees the bytes. NULL does nothing. */
void assetd_unpin(assetd_pinned *pin);

/* Turns the daemon's load budget off, for a loading screen. Burst mode lasts until you turn it off
 * or disconnect. The setting budget.burst says whose loads it frees: by default this client's, and
 * on a private daemon those of all its clients. */
assetd_status assetd_burst(assetd_client *client, bool on);

/* Adds a folder or a zip (PATH or PATH::PREFIX) until the handle is released. The new mount
 * overrides all other mounts, for the requests that are made after this call. Wait on the handle to
 * learn of a failure. All clients of a private daemon see the mount. On a shared daemon only this
 * client does, and the path must lie under content.client_root. */
assetd_asset assetd_mount(assetd_client *client, const char *path);

/* As assetd_mount, but all other mounts override the new mount. */
assetd_asset assetd_mount_below(assetd_client *client, const char *path);

/* Images, sounds and textures */

/* R, G, B, A at 8 bits, with straight alpha, top row first, and no padding. */
typedef struct assetd_image {
    const uint8_t *pixels;
    uint32_t width, height;
    uint64_t reserved[2];
} assetd_image;

/* Interleaved, as assetd_set_sound_format says. A frame is one sample for each channel. */
typedef struct assetd_sound {
    const int16_t *samples;
    uint64_t frames;
    uint32_t channels, rate_hz;
    /* The file's loop, in frames. Both are 0 if it has none. An end of 0 is the sound's end. */
    uint32_t loop_start, loop_end;
    uint64_t reserved[1];
} assetd_sound;

/* As assetd_acquire, but the daemon decodes the file. An image is a PNG, JPEG, WebP, TGA or BMP. A
 * sound is Ogg Vorbis, Opus, FLAC, MP3 or WAV. The format comes from the bytes, not the name. */
assetd_asset assetd_acquire_image(assetd_client *client, const char *path,
                                  const assetd_request *request);
assetd_asset assetd_acquire_sound(assetd_client *client, const char *path,
                                  const assetd_request *request);

/* As assetd_view. They return ASSETD_INVALID for an asset that did not arrive in that form. */
assetd_status assetd_view_image(assetd_client *client, assetd_asset asset, assetd_image *image);
assetd_status assetd_view_sound(assetd_client *client, assetd_asset asset, assetd_sound *sound);

typedef struct assetd_texture_options {
    /* The first mip is the largest whose sides are at most this, or else the smallest that the file
     * has. The default is the full size. */
    uint32_t max_side;
    bool linear; /* the values are not colours, as in a normal map */
    uint64_t reserved[3];
} assetd_texture_options;

/* Its layers in turn, and within a layer its faces: +X, -X, +Y, -Y, +Z, -Z. Nothing is padded, not
 * even a row. */
typedef struct assetd_mip {
    const void *data;
    size_t size_bytes;
    uint32_t width, height;
} assetd_mip;

typedef struct assetd_texture {
    uint32_t vk_format; /* Vulkan's number, as in KTX2 */
    uint32_t mip_count;
    uint32_t faces, layers; /* 6 faces for a cube map. Both are 1 for a plain texture */
    assetd_mip mips[16];    /* largest first, and one after another in memory */
    uint64_t reserved[4];
} assetd_texture;

/* As assetd_acquire, but gives a chain of mips. A DDS or KTX2 file gives its own format and bytes.
 * For any other image the daemon makes the mips, down to 1 by 1, in R8G8B8A8_SRGB, or with `linear`
 * in R8G8B8A8_UNORM. Members that arrive as textures have the same options. */
assetd_asset assetd_acquire_texture(assetd_client *client, const char *path,
                                    const assetd_texture_options *options,
                                    const assetd_request *request);

/* As assetd_view_image. */
assetd_status assetd_view_texture(assetd_client *client, assetd_asset asset,
                                  assetd_texture *texture);

/* The arguments of glTexImage2D, which also needs a GL_UNPACK_ALIGNMENT of 1. A compressed format
 * has only `internal_format`, for glCompressedTexImage2D. */
typedef struct assetd_gl_format {
    uint32_t internal_format, format, type;
    bool is_compressed;
} assetd_gl_format;

/* Returns zeros for a format that no texture has. */
assetd_gl_format assetd_gl_format_of(uint32_t vk_format);

typedef enum assetd_delivery {
    ASSETD_DELIVER_BYTES = 0,   /* the default */
    ASSETD_DELIVER_DECODED = 1, /* but DDS and KTX2 files arrive as bytes */
    ASSETD_DELIVER_NOTHING = 2, /* they are not loaded, and are not members */
    ASSETD_DELIVER_TEXTURES = 3 /* for images only: at the `max_side` of their world or scene */
} assetd_delivery;

/* Chooses how images and sounds arrive when they are members of a request: see assetd_member. A
 * member's extension says whether it is an image or a sound. The choice applies to the requests,
 * worlds and scenes that are made after this call. */
assetd_status assetd_set_delivery(assetd_client *client, assetd_delivery images,
                                  assetd_delivery sounds);

/* Has the daemon convert sounds to a rate from 1,000 to 384,000 Hz, and to 1 or 2 channels. 0 is
 * the file's own, which is the default. The choice applies to all decoded sounds of the requests,
 * load lists, worlds, scenes and streams that are made after this call. */
assetd_status assetd_set_sound_format(assetd_client *client, uint32_t rate_hz, uint32_t channels);

/* Derived data */

/* Asks for a result that a game builds from the asset at `path` and its needs, such as a navigation
 * mesh. `recipe` is any text that names the result, and should name the builder's version too.
 * Games of the same user share a result while the content is the same, also after a restart.
 *
 * If there is no result, one asker's handle gets the status ASSETD_NOT_BUILT, and the others wait.
 * That handle's members are the source, as bytes, and its needs. If it is released, or is not
 * published within limits.build_s, the next asker builds. */
assetd_asset assetd_acquire_derived(assetd_client *client, const char *path, const char *recipe,
                                    const assetd_request *request);

/* Copies the result for a handle that is ASSETD_NOT_BUILT, and ends its members. The handle is then
 * pending, and loads or fails as any other. If two games publish a result, both get the first.
 *
 * So that no result is lost, three calls wait as assetd_wait does while it is pending: its release,
 * assetd_disconnect, and an assetd_publish when 16 are pending. */
assetd_status assetd_publish(assetd_client *client, assetd_asset asset, const void *bytes,
                             size_t size);

/* Events */

typedef enum assetd_event_kind {
    ASSETD_EVENT_READY = 1,
    ASSETD_EVENT_FAILED = 2,
    ASSETD_EVENT_CHANGED = 3,       /* the files have changed: acquire again for the new bytes */
    ASSETD_EVENT_RECONNECTED = 4,   /* the daemon was lost, and is back */
    ASSETD_EVENT_RELOAD_FAILED = 5, /* a changed manifest or pack is bad; the old content stays */
    ASSETD_EVENT_NOT_BUILT = 6      /* see assetd_acquire_derived */
} assetd_event_kind;

/* The texts last until `asset` is released. If there is no asset, they last until the next pump. */
typedef struct assetd_event {
    assetd_event_kind kind;
    assetd_status status;
    assetd_asset asset;
    void *user;
    const char *name;    /* as it was asked for, or "" */
    const char *message; /* the cause of a failure, or "" */
    uint64_t reserved[4];
} assetd_event;

/* Takes the oldest event. Returns false if there is no event. Skip kinds that you do not know.
 * Reading events is optional, because unread events take no extra memory. Releasing a request drops
 * its unread events. */
bool assetd_next_event(assetd_client *client, assetd_event *event);

/* Looking without loading */

typedef struct assetd_entry {
    const char *path; /* lasts until the client's next stat or listing */
    uint64_t size_bytes;
    bool is_folder;
    /* Only assetd_stat sets these. They are zero if unknown. */
    int64_t modified_s; /* since 1970 */
    const char *mount;  /* the mount that has the file; lasts as long as `path` */
#if UINTPTR_MAX == UINT32_MAX
    uint32_t reserved;
#endif
} assetd_entry;

assetd_status assetd_stat(assetd_client *client, const char *path, assetd_entry *entry);

/* Lists the files and folders that match, sorted by path. In a pattern, `*` stays within a folder
 * and `**` crosses folders. The array lasts until the client's next stat or listing. */
assetd_status assetd_list(assetd_client *client, const char *pattern, const assetd_entry **entries,
                          size_t *count);

/* For a client that is one of several places to look for a file. It keeps the daemon's index of
 * names from its next stat on. While the daemon is down, a stat of a name that no mount has is then
 * ASSETD_NOT_FOUND at once, and only the first other stat or listing waits for a new daemon. */
void assetd_remember_names(assetd_client *client);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
