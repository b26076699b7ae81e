/* The messages between a client and the daemon, compiled into both.
 *
 * A SOCK_SEQPACKET packet holds whole messages, one after another. A message is:
 *
 *     bytes 0-1   type
 *     bytes 2-3   body_bytes, a multiple of 8
 *     bytes 4-7   text_bytes
 *     then the body, the text, and 1 to 8 zero bytes that end it on a multiple of 8
 *
 * Numbers are little-endian. Times are durations, since two containers can have different clocks.
 *
 * Both sides must have the same PROTOCOL_VERSION. Raise it with any change to the messages, or to
 * what lies in shared memory. Only ADOPT, HELLO and ERROR never change, so that any daemon can tell
 * any client that they differ. */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include "base/error.h"

#include <sys/types.h>

enum {
    PROTOCOL_VERSION = 2,
    PROTOCOL_MAGIC = 0x64747361, /* "astd" */
    PROTOCOL_PACKET_BYTES = 32768,
    PROTOCOL_NAME_BYTES = 4096,    /* the longest path or name */
    PROTOCOL_WORLDS = 64,          /* for one client */
    PROTOCOL_FOCUS_POINTS = 4096,  /* for one world */
    PROTOCOL_LEVELS = 4096,        /* for one world */
    PROTOCOL_COPIED_ASSETS = 32768 /* in one COPY */
};

/* What the descriptor of COUNTERS holds. The daemon keeps it current, and clients map it. */
typedef struct shared_counters {
    /* Never 0. It rises before any client hears of a change to the mounts or the manifests. */
    _Atomic uint64_t generation;
    _Atomic uint64_t most_leases; /* limits.leases */
} shared_counters;

/* Set in the ids that the daemon chooses, for cells and offers. A client's ids are not 0, and lack
 * it. */
#define PROTOCOL_DAEMON_ID (UINT64_C(1) << 63)

/* An offer's word holds its tag, and in these bits how often the client has claimed it. */
#define OFFER_CLAIMS UINT64_C(0xffffff)

static inline uint64_t offer_tag(uint64_t id) {
    return id * (OFFER_CLAIMS + 1);
}

typedef enum message_type {
    /* From a client. The comments name the body, then the text. */
    MESSAGE_HELLO = 1,        /* hello, the client's name. First, and only once */
    MESSAGE_ACQUIRE = 2,      /* acquire, the name */
    MESSAGE_RELEASE = 3,      /* lease. Also confirms a cell's unload. Unknown ids are skipped */
    MESSAGE_RESCHEDULE = 4,   /* acquire: `id`, `priority`, `deadline_ms` and `flags` */
    MESSAGE_BURST = 5,        /* toggle */
    MESSAGE_QUERY = 6,        /* query, its argument. Answered by REPLY messages */
    MESSAGE_POOL = 7,         /* pool */
    MESSAGE_WORLD_OPEN = 8,   /* world, its layer */
    MESSAGE_WORLD_CLOSE = 9,  /* world. Ends the leases of its cells */
    MESSAGE_FOCUS = 10,       /* focus */
    MESSAGE_LEVEL = 11,       /* toggle, the cell's name */
    MESSAGE_WORLD_APPLY = 12, /* apply. FOCUS, LEVEL and restored cells take effect here */
    /* no body, with a descriptor that is slow to close. If it is a dead daemon's arena, this one
     * frees the pages that have no lock. */
    MESSAGE_DISCARD = 13,
    /* copy, the name. The client has answered an acquire from what it holds, and the daemon makes
     * the same lease. Only CHANGED ever answers it. It cannot be refused, so a client keeps within
     * `most_leases`, and sends it before it releases `from`. */
    MESSAGE_COPY = 14,
    MESSAGE_WANT_INDEX = 15, /* no body. Answered by one INDEX, perhaps after later answers */
    MESSAGE_PRESENT = 16,    /* no body. Answers ROLL_CALL */
    MESSAGE_WANT_STREAM_SOCKET = 17, /* no body. Answered by STREAM_SOCKET */
    /* copy: `id` and `member`. A ready or restored lease lets go of one member. */
    MESSAGE_DROP = 18,
    MESSAGE_OLD_PLACE = 20, /* old_place. One for each view of a restored request */
    /* query: `id`. Answered by FORKED. The client sends nothing more on this socket until then. */
    MESSAGE_FORK = 30,

    /* From the daemon. */
    MESSAGE_WELCOME = 64,  /* welcome, with the arena's read-only descriptor. Alone in its packet */
    MESSAGE_ERROR = 65,    /* outcome, the cause. The daemon reads no more, but leases stay */
    MESSAGE_PROGRESS = 66, /* progress */
    MESSAGE_MEMBER = 67,   /* place, the path. Each comes before its lease's READY */
    MESSAGE_READY = 68,    /* ready */
    MESSAGE_FAILED = 69,   /* outcome, the cause. The lease has ended */
    MESSAGE_CHANGED = 70,  /* lease. Once, after READY or for a restored lease */
    MESSAGE_REPLY = 71,    /* outcome, a part of the answer. ASSETD_PENDING says that more follows;
                              a failure's text is its cause */
    MESSAGE_RELOAD_FAILED = 72, /* outcome, the cause */
    MESSAGE_CELL = 73,          /* cell, its name. MEMBERs and READY follow, or FAILED */
    MESSAGE_CELL_LEAVE = 74,    /* lease. Answered by RELEASE */
    MESSAGE_SETTLE = 75,        /* settle */
    /* These are alone in their packets, with a read-only descriptor. */
    /* no body. Follows WELCOME. On a shared daemon another replaces it after each mount and
     * unmount, before any later message is answered. */
    MESSAGE_COUNTERS = 76,
    MESSAGE_INDEX = 77, /* index. With a size of 0 that generation has none, and no descriptor */

    /* no body. A request of this client waits for room. Its time to give up runs only while the
     * client sends something now and then, so a game in a debugger loses nothing. */
    MESSAGE_ROLL_CALL = 78,

    /* claims, alone in its packet, with a writable descriptor: a word for each member of a list. */
    MESSAGE_CLAIMS = 79,
    /* offer, the path. MEMBERs and READY follow. The client claims it by adding 1 to its word while
     * that has its tag, and must then send a COPY, or take the 1 away in the same manner. The
     * daemon revokes it by exchanging the word with 0, and keeps the lease until a COPY has come
     * for each claim. Offers end with their list's RELEASE. */
    MESSAGE_OFFER = 80,
    /* file, its absolute path. The next MEMBER or READY of that lease is this loose file. */
    MESSAGE_FILE = 81,
    /* lease, alone in its packet, with a descriptor: the list of a kept part's files. The client
     * sends it to the next daemon, with the packet that ends in that part's ACQUIRE. */
    MESSAGE_KEPT = 82,
    /* no body, alone in its packet, with a second socket if the daemon can spare one. That takes
     * the ACQUIRE, RESCHEDULE and RELEASE of streamed ranges, which pass all messages on the first
     * socket. A range is answered on the socket that its ACQUIRE came by. */
    MESSAGE_STREAM_SOCKET = 83,
    /* outcome, the cause. A success is alone in its packet, with the socket of a new client whose
     * WELCOME is waiting there. That client has the mounts, the open worlds and the ready or
     * restored leases of this one, under the same ids, but no load list and no streamed range. Its
     * first packet brings one end of a new socket pair, which shows its pid. */
    MESSAGE_FORKED = 95,

    /* On a private daemon's control socket, which is its descriptor 3. The daemon ends when that
     * closes. If it cannot start, it sends ERROR there first, once for each cause. */
    MESSAGE_ADOPT = 128 /* no body, with one end of a socket pair to serve as a client */
} message_type;

typedef enum lease_kind {
    LEASE_ASSET = 0,
    LEASE_GROUP = 1,
    LEASE_PREFAB = 2, /* its own bytes are a blueprint */
    LEASE_CELL = 3,   /* so are a cell's. A client only ever restores one */
    LEASE_MOUNT = 4,  /* `offset_bytes` is the time of the call, which orders a private daemon's */
    LEASE_LOAD_LIST = 5, /* `offset_bytes` is the index of the member to start at */
    /* Its text is a recipe of `recipe_bytes`, and then the source's path. It takes the place of any
     * such request that has its id. */
    LEASE_DERIVED = 6
} lease_kind;

/* Of the descriptor that comes with ACQUIRE_PUBLISH. Unlike a KEPT, it lacks F_SEAL_SEAL. */
#define PUBLISHED_SEALS (F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)

enum {
    ACQUIRE_WAITED = 1, /* the caller is blocked on it */
    /* The client has these bytes from an earlier daemon. Nothing loads and no READY comes, but
     * CHANGED does if `version` differs. */
    ACQUIRE_RESTORED = 2,
    ACQUIRE_LEAVING = 4, /* a restored cell that was already asked to leave */
    ACQUIRE_BELOW = 8,   /* a mount that goes under the others */
    /* Only `size_bytes` from `offset_bytes` of the asset in its form, cut short at its end, and
     * none of its needs. All ranges of one file's content have one version. */
    ACQUIRE_RANGE = 16,
    /* With ACQUIRE_RESTORED: the request has failed, and `version` is the `content` of its FAILED.
     * CHANGED comes once the name exists with other content. */
    ACQUIRE_FAILED = 32,
    ACQUIRE_STREAMED = 64, /* a range that is read once, so the cache gives it up first */
    ACQUIRE_NO_WAIT = 128, /* it fails if it cannot have room at once */
    ACQUIRE_PIN = 256,     /* a restored pin */
    /* These are for a mount on a shared daemon. The first makes it the client's manifests, a line
     * for each. The second has no name, and keeps the content version. From then on READY gives
     * each mount a `version`, and an ACQUIRE with a `version` fails unless it gets that one. */
    ACQUIRE_MANIFESTS = 1024,
    ACQUIRE_VERSION = 2048,
    ACQUIRE_MORE = 4096, /* another mount follows at once */
    /* It ends a packet whose descriptor has the result. `version` is that of the READY with
     * ANSWER_NOT_BUILT, and `offset_bytes` and `size_bytes` hold its `digest`. */
    ACQUIRE_PUBLISH = 16384
};

/* What the daemon makes of a file. */
typedef enum asset_form {
    FORM_BYTES = 0,
    FORM_IMAGE = 1,
    FORM_SOUND = 2,
    FORM_TEXTURE = 3,
    FORM_DERIVED = 4 /* only within the daemon. To a client it is bytes */
} asset_form;

/* What a decoded form's bytes do not say. Zero for FORM_BYTES. */
typedef union asset_shape {
    struct {
        uint32_t channels, rate_hz;
        uint32_t loop_start, loop_end; /* in frames. With no loop, both are 0 */
    } sound;
    struct {
        uint32_t width, height, unused[2];
    } image;
    struct {
        uint32_t width, height; /* of the first mip */
        uint16_t vk_format;
        uint8_t mip_count, faces; /* 1 face, or 6 for a cube map */
        uint32_t layers;          /* at least 1 */
    } texture;
    uint8_t digest[16]; /* with ANSWER_NOT_BUILT: of the sources */
} asset_shape;

static inline uint64_t image_size_bytes(asset_shape shape) {
    return (uint64_t)shape.image.width * shape.image.height * 4;
}

static inline uint64_t sound_frame_bytes(asset_shape shape) {
    return (uint64_t)shape.sound.channels * sizeof(int16_t);
}

/* A file's loop can pass the sound's end, or give only a start. This ends it with the sound, and
 * drops one that is then empty. */
static inline asset_shape sound_cut_loop(asset_shape shape, uint64_t frames) {
    if (shape.sound.loop_end > frames || (shape.sound.loop_end == 0 && shape.sound.loop_start > 0))
        shape.sound.loop_end = frames < UINT32_MAX ? (uint32_t)frames : UINT32_MAX;
    if (shape.sound.loop_start >= shape.sound.loop_end)
        shape.sound.loop_start = shape.sound.loop_end = 0;
    return shape;
}

/* How assets arrive. The first two are for members, and each is an assetd_delivery. */
typedef struct delivery {
    uint8_t images, sounds;
    uint8_t tilemaps; /* a cell that is a map has one more member: see tilemap.h */
    uint8_t channels; /* these two are for every decoded sound. 0 is the file's own */
    uint32_t rate_hz;
    uint16_t max_side, linear; /* for every texture, as in assetd_texture_options */
} delivery;

enum { LEAST_RATE_HZ = 1000, MOST_RATE_HZ = 384000 };

static inline bool is_sound_format(uint32_t rate_hz, uint32_t channels) {
    return channels <= 2 && (rate_hz == 0 || (rate_hz >= LEAST_RATE_HZ && rate_hz <= MOST_RATE_HZ));
}

/* A form, with all that decides its bytes. */
typedef union recipe {
    uint64_t packed;
    struct {
        uint8_t form, channels;
        uint16_t max_side;
        uint32_t rate_hz : 31, linear : 1;
    };
} recipe;

static inline recipe recipe_of(asset_form form, delivery delivery) {
    if (form == FORM_SOUND)
        return (recipe){.form = FORM_SOUND,
                        .channels = delivery.channels,
                        .rate_hz = delivery.rate_hz & INT32_MAX};
    if (form == FORM_TEXTURE)
        return (recipe){
            .form = FORM_TEXTURE, .max_side = delivery.max_side, .linear = delivery.linear != 0};
    return (recipe){.form = (uint8_t)form};
}

/* The delivery in which a texture has that recipe. Other recipes leave it as it is. */
static inline delivery delivery_for(delivery delivery, recipe recipe) {
    if (recipe.form == FORM_TEXTURE) {
        delivery.max_side = recipe.max_side;
        delivery.linear = recipe.linear;
    }
    return delivery;
}

/* In READY and MEMBER: until the generation moves on, a request for this name gives the same,
 * while each FILE has its version. A member with the flag needs no other asset. */
enum { ANSWER_REPEATS = 1 };

/* In READY: the client is to build this derived data, and the members are its sources. */
enum { ANSWER_NOT_BUILT = 2 };

/* A COPY of a whole lease, or of only its own bytes, and not of one member. */
#define COPY_WHOLE UINT32_MAX
#define COPY_OWN (UINT32_MAX - 1)

typedef enum query_kind {
    QUERY_STAT = 0, /* this and the next two answer with listed_entry records */
    QUERY_LIST = 1,
    QUERY_PREFABS = 2,
    QUERY_STATUS = 3, /* this and the next two answer with JSON */
    QUERY_WHY = 4,
    QUERY_TRACE = 5,    /* the argument is "start", or "read" for what happened since the last */
    QUERY_CELL = 6,     /* whether the manifest has this cell. The answer has no bytes */
    QUERY_LOAD_LIST = 7 /* the same for a load list */
} query_kind;

/* Followed by the path and a zero byte, with no padding. */
typedef struct listed_entry {
    uint64_t size_bytes;
    uint32_t is_folder, path_bytes;
} listed_entry;

/* Follows the record of a QUERY_STAT. Followed by the mount as it was named, and a zero byte. */
typedef struct stat_details {
    int64_t modified_s; /* since 1970, or 0 if it is not known */
    uint64_t mount_bytes;
} stat_details;

typedef struct message {
    message_type type;
    const char *text; /* followed by a zero byte. Only a REPLY's can hold one */
    size_t text_bytes;
    union {
        struct {
            uint32_t magic, version;
            uint64_t unused;
        } hello;
        struct {
            uint64_t arena_bytes;
            uint32_t watches,
                unused; /* only a daemon that watches its content takes ACQUIRE_FAILED */
        } welcome;
        struct {
            uint64_t id;
            uint16_t kind, flags;
            union {
                uint32_t world; /* a restored cell's */
                uint32_t recipe_bytes;
            };
            int32_t priority;
            uint32_t deadline_ms;
            uint64_t version;
            uint32_t form;
            delivery delivery;                 /* a restored cell has its world's */
            uint64_t offset_bytes, size_bytes; /* with ACQUIRE_RANGE */
        } acquire;
        /* `from` is a ready lease of this daemon. `member` counts its MEMBER messages from 0. A pin
         * only keeps bytes, so it never hears of a change. */
        struct {
            uint64_t id, from;
            uint32_t member, is_pin;
        } copy;
        /* `inode` is that of an arena that the client has sent. `path_hash` is by hash_text. */
        struct {
            uint64_t id, inode, offset, size_bytes, path_hash;
            uint32_t member, unused; /* as in a COPY. They come in order, with COPY_OWN first */
        } old_place;
        struct {
            uint64_t generation, size_bytes;
        } index;
        struct {
            uint64_t id;
        } lease;
        struct {
            uint32_t on, world;
        } toggle;
        struct {
            uint64_t id;
            uint32_t kind, unused;
        } query;
        struct {
            uint64_t id;
            uint32_t live, idle;
            uint64_t misses;
        } pool;
        struct {
            uint32_t world, grace_ms, lookahead_ms;
            delivery delivery;
            int32_t priority, unused;
        } world;
        struct {
            uint32_t world, id;
            uint32_t removed, unused;
            double at[3], velocity[3], radius, margin;
        } focus;
        struct {
            uint32_t world, waited; /* the game is behind a loading screen, until the next apply */
            uint64_t serial;
        } apply;
        /* The daemon gives back the last `serial` it applied, and again whenever the rest changes,
         * as at the end of a grace time. It follows the READY of each cell that it counts. */
        struct {
            uint32_t world, settled;
            uint64_t serial;
            double complete_radius;
            uint32_t wanted_count, loaded_count, left_out_count, unused;
        } settle;
        struct {
            uint64_t id;
            uint32_t status;
            uint32_t content; /* in FAILED: a hash of what the name stood for, or 0 for nothing */
        } outcome;
        struct {
            uint64_t id, done_bytes, total_bytes;
        } progress;
        struct {
            uint64_t id, offset, size_bytes;
            uint64_t version; /* that a READY for this asset alone would have */
            uint32_t flags, form;
            asset_shape shape;
        } place;
        /* A group and a mount have no bytes of their own: `offset` and `size_bytes` are 0. */
        struct {
            uint64_t id, offset, size_bytes, total_bytes, version;
            uint64_t generation; /* in which its names were looked up */
            uint32_t flags, form;
            asset_shape shape;
            uint64_t whole_bytes; /* of the asset that a range is a part of */
        } ready;
        struct {
            uint64_t id;
            uint32_t world, unused;
        } cell;
        struct {
            uint64_t id, version; /* by version_of_file */
        } file;
        struct {
            uint64_t list, count;
        } claims;
        struct {
            uint64_t id, list;
            uint32_t index, unused;
            recipe recipe;
        } offer;
    };
} message;

/* The bytes that message_write takes. */
size_t message_bytes(const message *message);
void message_write(const message *message, void *out);

/* Reads the message at `*cursor`, and moves past it. Its text points into the packet. */
bool message_read(const void *packet, size_t packet_bytes, size_t *cursor, message *message,
                  error *error);

/* Neither blocks, and both fail as the system calls do. `passed` is a descriptor to send, or -1.
 * A received one is close-on-exec, or -1 if none came; with NULL, any is dropped. Receiving fails
 * with EMSGSIZE for a packet that is too long, and EMFILE for a descriptor that found no slot. */
bool packet_send(int socket, const void *packet, size_t packet_bytes, int passed);
ssize_t packet_receive(int socket, void *packet, int *passed);

/* Leaves the packet in the socket, and gives a copy of its descriptor. */
ssize_t packet_peek(int socket, void *packet, int *passed);

/* Sends a packet of one message. */
bool message_send(int socket, const message *message, int passed);

/* Whether the peer has closed the socket. A peer that has only stopped sending can still read its
 * views, so the daemon must not count a half-close. */
bool socket_hung_up(int socket, bool count_half_close);

/* Keeps the next daemon from freeing any of an arena, while some process has this descriptor open
 * or mapped. It takes longer with each lock on the file, so the daemon leaves it to each client. */
bool lock_arena(int descriptor);

#endif
