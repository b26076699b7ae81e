/* The record's bytes, which docs/roles.md describes. Writers add to a buffer that is checked once
 * at the end. Readers set `bad` and give zeros past the end, and are checked the same way. */
#ifndef SCENE_WIRE_H
#define SCENE_WIRE_H

#include "base/buffer.h"
#include "field.h"

enum { WIRE_VERSION = 1, WIRE_MAX_BYTES = 256 << 20 };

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
    WIRE_DESPAWN = 4
} wire_entry_kind;

typedef struct wire_reader {
    const unsigned char *at, *end;
    bool bad;
} wire_reader;

/* A mapped object has a `cell`, a shared one has a `shared_id`, and none has neither. */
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
    wire_reader values;
} wire_spawn;

typedef struct wire_entry {
    wire_entry_kind kind;
    wire_reader whole;     /* its own bytes */
    wire_reference target; /* of DESTROYED and DESPAWN */
    assetd_despawn_reason reason;
    wire_spawn spawn;
} wire_entry;

/* Beside the kinds of values: what follows belongs to the node with this id. */
#define VALUE_NODE ((assetd_value_kind)9)

/* The name of a node, a component or a field is in `value.field`. */
typedef struct wire_value {
    assetd_value value;
    wire_reference reference;
} wire_value;

/* Writing */

void wire_put_number(buffer *out, uint64_t number, size_t size_bytes);
void wire_put_header(buffer *out, const wire_header *header);

/* Completes what wire_put_header began. */
void wire_seal(buffer *out);

void wire_put_reset(buffer *out);
void wire_put_destroyed(buffer *out, const char *cell, const char *id);
void wire_put_despawn(buffer *out, uint64_t shared_id, const char *id,
                      assetd_despawn_reason reason);

/* A spawn is followed by its values, and then ended with what this gives. */
size_t wire_begin_spawn(buffer *out, const wire_spawn *spawn);
void wire_put_value(buffer *out, const wire_value *value);
void wire_end_entry(buffer *out, size_t begun);

/* Reading */

uint64_t wire_take_number(wire_reader *reader, size_t size_bytes);
const void *wire_take_bytes(wire_reader *reader, size_t size_bytes);

/* Checks every byte, so that taking the entries afterwards cannot fail. */
bool wire_open(const void *bytes, size_t size_bytes, wire_header *header, wire_reader *entries,
               error *error);

/* These give false at the end, and at bad bytes. */
bool wire_take_entry(wire_reader *reader, wire_entry *entry);
bool wire_take_value(wire_reader *reader, wire_value *value);

#endif
