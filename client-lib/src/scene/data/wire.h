/* The record's bytes, which docs/internals/formats.md describes. Writers add to a buffer that is
 * checked once at the end. Readers set `bad` and give zeros past the end, and are checked the same
 * way. */
#ifndef SCENE_DATA_WIRE_H
#define SCENE_DATA_WIRE_H

#include "base/buffer.h"
#include "src/scene/data/field.h"

/* Version 1 is a subset of version 2, so one reader serves both. */
enum { WIRE_VERSION = 2, WIRE_MAX_BYTES = 256 << 20 };

typedef struct wire_header {
    assetd_record_kind kind;
    uint64_t number;        /* of these changes, or of the next ones after a whole record */
    uint32_t covered_bytes; /* of the next changes, that a whole record includes already */
    uint64_t last_id;
} wire_header;

typedef enum wire_entry_kind {
    WIRE_RESET = 1,
    WIRE_DESTROYED = 2,
    WIRE_SPAWN = 3,
    WIRE_DESPAWN = 4,
    WIRE_STATE = 5,
    WIRE_FIELDS = 6
} wire_entry_kind;

typedef struct wire_reader {
    const unsigned char *at, *end;
    bool bad;
} wire_reader;

/* An object's name, which is the same in every process. A mapped object has a `cell`, a spawned
 * object has a `shared_id`, and "no object" has neither. */
typedef struct wire_reference {
    uint64_t shared_id;
    const char *cell, *id;
} wire_reference;

typedef struct wire_spawn {
    uint64_t shared_id;
    assetd_spawn_kind kind;
    bool disabled;
    double at[3];
    const char *prefab, *cell;
    wire_reference parent;
    const void *arguments;
    uint32_t argument_bytes;
} wire_spawn;

typedef struct wire_entry {
    wire_entry_kind kind;
    wire_reader whole;     /* its own bytes */
    wire_reference target; /* of all but RESET and SPAWN */
    assetd_despawn_reason reason;
    wire_spawn spawn;
    wire_reader values; /* of SPAWN, STATE and FIELDS */
} wire_entry;

/* Beside the kinds of values: what follows belongs to the node with this id. */
#define VALUE_NODE ((assetd_value_kind)9)

/* The name of a node, a component or a field is in `value.field`. */
typedef struct wire_value {
    assetd_value value;
    wire_reference reference;
} wire_value;

/* The first values of a SPAWN or STATE entry, which say where its object comes from. */
typedef struct wire_origin {
    const char *cell, *id;       /* the mapped object that it is made from, or NULL */
    uint32_t node;               /* where in its cell that object was last seen */
    const char *prefab, *member; /* it is only this member of this prefab, or NULL */
    wire_reference name;         /* what it was called before it was split off */
    bool first;                  /* its next spawn counts as its first */
    bool deferred;               /* it had a deferred call, which no record can hold */
} wire_origin;

static inline bool wire_names_something(const wire_reference *name) {
    return name->cell || name->shared_id != 0;
}

/* For tables by name. The hash is of the name with only the first `id_bytes` of its id. */
uint64_t wire_name_hash(const wire_reference *name, size_t id_bytes);
bool wire_same_name(const wire_reference *a, const wire_reference *b, size_t b_id_bytes);

/* Returns a name whose texts are copied to `texts`, which has wire_name_bytes. */
size_t wire_name_bytes(const wire_reference *name);
wire_reference wire_copy_name(const wire_reference *name, char *texts);

/* Writing */

void wire_put_header(buffer *out, const wire_header *header);

/* Completes what wire_put_header began. */
void wire_seal(buffer *out);

void wire_put_reset(buffer *out);
void wire_put_destroyed(buffer *out, const char *cell, const char *id);
void wire_put_despawn(buffer *out, uint64_t shared_id, const char *id,
                      assetd_despawn_reason reason);

/* These entries are followed by their values, and then ended with what the call returns. */
size_t wire_begin_state(buffer *out, const char *cell, const char *id);
size_t wire_begin_fields(buffer *out, const wire_reference *target);
size_t wire_begin_spawn(buffer *out, const wire_spawn *spawn);
size_t wire_begin_copy(buffer *out, const wire_entry *entry); /* all but its values */
void wire_put_origin(buffer *out, const wire_origin *origin);
void wire_put_heading(buffer *out, assetd_value_kind kind,
                      const char *name); /* a node or a component */
void wire_put_value(buffer *out, const wire_value *value);
void wire_end_entry(buffer *out, size_t begun);

/* Reading */

static inline wire_reader wire_read(const void *bytes, size_t size_bytes) {
    const unsigned char *at = bytes;
    return (wire_reader){at, at ? at + size_bytes : NULL, false};
}

static inline size_t wire_left_bytes(const wire_reader *reader) {
    return (size_t)(reader->end - reader->at);
}

/* Checks every byte, so that taking the entries afterwards cannot fail. */
bool wire_open(const void *bytes, size_t size_bytes, wire_header *header, wire_reader *entries,
               error *error);

wire_origin wire_take_origin(wire_reader values);

/* These return false at the end, and at bad bytes. */
bool wire_take_entry(wire_reader *reader, wire_entry *entry);
bool wire_take_value(wire_reader *reader, wire_value *value);

#endif
