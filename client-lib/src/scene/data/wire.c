#include "src/scene/data/wire.h"

#include "base/table.h"

#include <endian.h>
#include <string.h>

static const char magic[4] = {'A', 'S', 'D', 'R'};

enum { SIZE_OFFSET = 8, HEADER_BYTES = 32, ENTRY_HEAD_BYTES = 5, CHECK_BYTES = 8 };
enum { REFERS_TO_NONE, REFERS_TO_SHARED, REFERS_TO_MAPPED };

/* Names */

uint64_t wire_name_hash(const wire_reference *name, size_t id_bytes) {
    return hash_number(name->cell ? hash_text(name->cell) : name->shared_id) ^
           hash_bytes(name->id, id_bytes);
}

bool wire_same_name(const wire_reference *a, const wire_reference *b, size_t b_id_bytes) {
    return a->shared_id == b->shared_id &&
           (a->cell && b->cell ? strcmp(a->cell, b->cell) == 0 : a->cell == b->cell) &&
           strncmp(a->id, b->id, b_id_bytes) == 0 && a->id[b_id_bytes] == 0;
}

size_t wire_name_bytes(const wire_reference *name) {
    return strlen(name->id) + 1 + (name->cell ? strlen(name->cell) + 1 : 0);
}

wire_reference wire_copy_name(const wire_reference *name, char *texts) {
    char *cell = stpcpy(texts, name->id) + 1;
    if (name->cell)
        stpcpy(cell, name->cell);
    return (wire_reference){name->shared_id, name->cell ? cell : NULL, texts};
}

/* Writing */

/* An entry is dozens of small pieces, and most of them fit without a call. */
static inline void put_bytes(buffer *out, const void *bytes, size_t size_bytes) {
    if (out->failed || out->size_bytes + size_bytes >= out->capacity_bytes) {
        buffer_add(out, bytes, size_bytes);
        return;
    }
    char *place = out->data + out->size_bytes;
    out->size_bytes += size_bytes;
    memcpy(place, bytes, size_bytes);
    place[size_bytes] = 0;
}

static void set_number(char *place, uint64_t number, size_t size_bytes) {
    memcpy(place, &(uint64_t){htole64(number)}, size_bytes);
}

static inline void put_number(buffer *out, uint64_t number, size_t size_bytes) {
    put_bytes(out, &(uint64_t){htole64(number)}, size_bytes);
}

/* At most four. */
static void put_doubles(buffer *out, const double *numbers, size_t count) {
    uint64_t bits[4];
    for (size_t i = 0; i < count; i++) {
        memcpy(&bits[i], &numbers[i], sizeof bits[i]);
        bits[i] = htole64(bits[i]);
    }
    put_bytes(out, bits, count * sizeof *bits);
}

static void put_text(buffer *out, const char *text) {
    put_bytes(out, text, strlen(text) + 1);
}

static void put_reference(buffer *out, const wire_reference *reference) {
    if (reference->shared_id != 0) {
        put_number(out, REFERS_TO_SHARED, 1);
        put_number(out, reference->shared_id, 8);
    } else if (reference->cell) {
        put_number(out, REFERS_TO_MAPPED, 1);
        put_text(out, reference->cell);
    } else {
        put_number(out, REFERS_TO_NONE, 1);
        return;
    }
    put_text(out, reference->id);
}

void wire_put_header(buffer *out, const wire_header *header) {
    buffer_add(out, magic, sizeof magic);
    put_number(out, WIRE_VERSION, 2);
    put_number(out, header->kind, 2);
    put_number(out, 0, 4);
    put_number(out, header->covered_bytes, 4);
    put_number(out, header->number, 8);
    put_number(out, header->last_id, 8);
}

void wire_seal(buffer *out) {
    if (out->failed)
        return;
    set_number(out->data + SIZE_OFFSET, out->size_bytes + CHECK_BYTES, 4);
    put_number(out, hash_bytes(out->data, out->size_bytes), CHECK_BYTES);
}

static size_t begin_entry(buffer *out, wire_entry_kind kind) {
    put_number(out, kind, ENTRY_HEAD_BYTES); /* the size is zero until it ends */
    return out->size_bytes;
}

void wire_end_entry(buffer *out, size_t begun) {
    if (!out->failed)
        set_number(out->data + begun - 4, out->size_bytes - begun, 4);
}

void wire_put_reset(buffer *out) {
    begin_entry(out, WIRE_RESET);
}

static size_t begin_mapped(buffer *out, wire_entry_kind kind, const char *cell, const char *id) {
    size_t begun = begin_entry(out, kind);
    put_text(out, cell);
    put_text(out, id);
    return begun;
}

void wire_put_destroyed(buffer *out, const char *cell, const char *id) {
    wire_end_entry(out, begin_mapped(out, WIRE_DESTROYED, cell, id));
}

size_t wire_begin_state(buffer *out, const char *cell, const char *id) {
    return begin_mapped(out, WIRE_STATE, cell, id);
}

void wire_put_despawn(buffer *out, uint64_t shared_id, const char *id,
                      assetd_despawn_reason reason) {
    size_t begun = begin_entry(out, WIRE_DESPAWN);
    put_number(out, shared_id, 8);
    put_text(out, id);
    put_number(out, reason, 1);
    wire_end_entry(out, begun);
}

size_t wire_begin_fields(buffer *out, const wire_reference *target) {
    size_t begun = begin_entry(out, WIRE_FIELDS);
    put_reference(out, target);
    return begun;
}

size_t wire_begin_copy(buffer *out, const wire_entry *entry) {
    size_t begun = begin_entry(out, entry->kind);
    const unsigned char *body = entry->whole.at + ENTRY_HEAD_BYTES;
    buffer_add(out, body, (size_t)(entry->values.at - body));
    return begun;
}

size_t wire_begin_spawn(buffer *out, const wire_spawn *spawn) {
    size_t begun = begin_entry(out, WIRE_SPAWN);
    put_number(out, spawn->shared_id, 8);
    put_number(out, spawn->kind, 1);
    put_number(out, spawn->disabled, 1);
    put_doubles(out, spawn->at, 3);
    put_text(out, spawn->prefab);
    put_text(out, spawn->cell);
    put_reference(out, &spawn->parent);
    put_number(out, spawn->argument_bytes, 4);
    buffer_add(out, spawn->arguments, spawn->argument_bytes);
    return begun;
}

void wire_put_heading(buffer *out, assetd_value_kind kind, const char *name) {
    put_number(out, kind, 1);
    put_text(out, name);
}

void wire_put_value(buffer *out, const wire_value *written) {
    const assetd_value *value = &written->value;
    wire_put_heading(out, value->kind, value->field);
    if (value->kind == ASSETD_VALUE_INTEGER || value->kind == VALUE_LARGE_INTEGER) {
        put_number(out, (uint64_t)value->integer, 8);
    } else if (value->kind == ASSETD_VALUE_BOOL) {
        put_number(out, (uint64_t)value->integer, 1);
    } else if (value->kind == ASSETD_VALUE_FLOAT) {
        put_doubles(out, value->numbers, 1);
    } else if (value->kind == ASSETD_VALUE_VECTOR) {
        put_number(out, value->count, 1);
        put_doubles(out, value->numbers, value->count);
    } else if (value->kind == ASSETD_VALUE_TEXT || value->kind == ASSETD_VALUE_ASSET) {
        put_text(out, value->text);
    } else if (value->kind == ASSETD_VALUE_OBJECT) {
        put_reference(out, &written->reference);
    }
}

static void put_named(buffer *out, assetd_value_kind kind, const char *name, wire_value value) {
    value.value.kind = kind;
    value.value.field = name;
    wire_put_value(out, &value);
}

void wire_put_origin(buffer *out, const wire_origin *origin) {
    if (origin->cell) {
        put_named(out, ASSETD_VALUE_OBJECT, "from",
                  (wire_value){.reference = {0, origin->cell, origin->id}});
        put_named(out, ASSETD_VALUE_INTEGER, "node", (wire_value){.value.integer = origin->node});
    }
    if (origin->member) {
        put_named(out, ASSETD_VALUE_TEXT, "prefab", (wire_value){.value.text = origin->prefab});
        put_named(out, ASSETD_VALUE_TEXT, "member", (wire_value){.value.text = origin->member});
    }
    if (wire_names_something(&origin->name))
        put_named(out, ASSETD_VALUE_OBJECT, "name", (wire_value){.reference = origin->name});
    if (origin->first)
        put_named(out, ASSETD_VALUE_BOOL, "first", (wire_value){.value.integer = 1});
    if (origin->deferred)
        put_named(out, ASSETD_VALUE_BOOL, "deferred", (wire_value){.value.integer = 1});
}

/* Reading */

static inline const void *take_bytes(wire_reader *reader, size_t size_bytes) {
    reader->bad |= size_bytes > (size_t)(reader->end - reader->at);
    if (reader->bad)
        return NULL;
    reader->at += size_bytes;
    return reader->at - size_bytes;
}

static inline uint64_t take_number(wire_reader *reader, size_t size_bytes) {
    const void *bytes = take_bytes(reader, size_bytes);
    uint64_t number = 0;
    if (bytes)
        memcpy(&number, bytes, size_bytes);
    return le64toh(number);
}

static unsigned take_byte_up_to(wire_reader *reader, unsigned most) {
    unsigned byte = (unsigned)take_number(reader, 1);
    reader->bad |= byte > most;
    return reader->bad ? 0 : byte;
}

static void take_doubles(wire_reader *reader, double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = take_number(reader, 8);
        memcpy(&numbers[i], &bits, sizeof bits);
    }
}

static const char *take_text(wire_reader *reader) {
    size_t length = strnlen((const char *)reader->at, (size_t)(reader->end - reader->at));
    const char *text = take_bytes(reader, length + 1);
    return text ? text : "";
}

static wire_reference take_reference(wire_reader *reader) {
    wire_reference reference = {0};
    unsigned kind = take_byte_up_to(reader, REFERS_TO_MAPPED);
    if (kind == REFERS_TO_SHARED)
        reference.shared_id = take_number(reader, 8);
    if (kind == REFERS_TO_MAPPED)
        reference.cell = take_text(reader);
    reference.id = kind == REFERS_TO_NONE ? "" : take_text(reader);
    return reference;
}

bool wire_take_value(wire_reader *reader, wire_value *taken) {
    if (reader->at == reader->end)
        return false;
    assetd_value *value = &taken->value;
    /* An initialiser would clear it with a slow string instruction. */
    static const wire_value no_value;
    memcpy(taken, &no_value, sizeof *taken);
    value->kind = take_byte_up_to(reader, VALUE_NODE);
    value->field = take_text(reader);
    if (value->kind == ASSETD_VALUE_INTEGER || value->kind == VALUE_LARGE_INTEGER) {
        value->integer = (int64_t)take_number(reader, 8);
    } else if (value->kind == ASSETD_VALUE_BOOL) {
        value->integer = take_byte_up_to(reader, 1);
    } else if (value->kind == ASSETD_VALUE_FLOAT) {
        take_doubles(reader, value->numbers, 1);
    } else if (value->kind == ASSETD_VALUE_VECTOR) {
        value->count = take_byte_up_to(reader, 4);
        take_doubles(reader, value->numbers, value->count);
    } else if (value->kind == ASSETD_VALUE_TEXT || value->kind == ASSETD_VALUE_ASSET) {
        value->text = take_text(reader);
    } else if (value->kind == ASSETD_VALUE_OBJECT) {
        taken->reference = take_reference(reader);
    }
    return !reader->bad;
}

static bool is_named(const wire_value *taken, assetd_value_kind kind, const char *name) {
    return taken->value.kind == kind && strcmp(taken->value.field, name) == 0;
}

wire_origin wire_take_origin(wire_reader values) {
    wire_origin origin = {.name.id = ""};
    for (wire_value taken; wire_take_value(&values, &taken) && taken.value.kind != VALUE_NODE &&
                           taken.value.kind != ASSETD_VALUE_COMPONENT;) {
        if (is_named(&taken, ASSETD_VALUE_OBJECT, "from")) {
            origin.cell = taken.reference.cell;
            origin.id = taken.reference.id;
        } else if (is_named(&taken, ASSETD_VALUE_INTEGER, "node")) {
            origin.node = (uint32_t)taken.value.integer;
        } else if (is_named(&taken, ASSETD_VALUE_TEXT, "prefab")) {
            origin.prefab = taken.value.text;
        } else if (is_named(&taken, ASSETD_VALUE_TEXT, "member")) {
            origin.member = taken.value.text;
        } else if (is_named(&taken, ASSETD_VALUE_OBJECT, "name")) {
            origin.name = taken.reference;
        }
        origin.first |= is_named(&taken, ASSETD_VALUE_BOOL, "first");
        origin.deferred |= is_named(&taken, ASSETD_VALUE_BOOL, "deferred");
    }
    return origin;
}

static void take_spawn(wire_reader *body, wire_spawn *spawn) {
    spawn->shared_id = take_number(body, 8);
    spawn->kind = take_byte_up_to(body, ASSETD_SPAWN_CLONE);
    spawn->disabled = take_byte_up_to(body, 1);
    take_doubles(body, spawn->at, 3);
    spawn->prefab = take_text(body);
    spawn->cell = take_text(body);
    spawn->parent = take_reference(body);
    spawn->argument_bytes = (uint32_t)take_number(body, 4);
    spawn->arguments = take_bytes(body, spawn->argument_bytes);
    body->bad |= spawn->shared_id == 0;
}

bool wire_take_entry(wire_reader *reader, wire_entry *entry) {
    if (reader->at == reader->end)
        return false;
    static const wire_entry no_entry;
    memcpy(entry, &no_entry, sizeof *entry);
    entry->whole.at = reader->at;
    entry->kind = take_byte_up_to(reader, WIRE_FIELDS);
    size_t size_bytes = (size_t)take_number(reader, 4);
    wire_reader body = {.at = take_bytes(reader, size_bytes)};
    if (!body.at)
        return false;
    body.end = entry->whole.end = reader->at;
    if (entry->kind == WIRE_DESTROYED || entry->kind == WIRE_STATE) {
        entry->target.cell = take_text(&body);
        entry->target.id = take_text(&body);
    } else if (entry->kind == WIRE_DESPAWN) {
        entry->target.shared_id = take_number(&body, 8);
        entry->target.id = take_text(&body);
        entry->reason = take_byte_up_to(&body, ASSETD_DESPAWN_RESET);
    } else if (entry->kind == WIRE_SPAWN) {
        take_spawn(&body, &entry->spawn);
    } else if (entry->kind == WIRE_FIELDS) {
        entry->target = take_reference(&body);
    }
    entry->values = body;
    bool has_values = entry->kind == WIRE_SPAWN || entry->kind >= WIRE_STATE;
    reader->bad = body.bad || (!has_values && body.at != body.end) || entry->kind == 0;
    return !reader->bad;
}

static bool entry_is_sound(wire_entry *entry, const wire_header *header) {
    /* Fields come only as changes, and start with their node. */
    if (entry->kind == WIRE_FIELDS &&
        (header->kind != ASSETD_RECORD_CHANGES || entry->values.at == entry->values.end ||
         *entry->values.at != VALUE_NODE))
        return false;
    if (entry->spawn.kind == ASSETD_SPAWN_MAPPED) {
        wire_origin origin = wire_take_origin(entry->values);
        if (!origin.cell || !origin.name.cell)
            return false;
    }
    for (wire_value value; wire_take_value(&entry->values, &value);)
        continue;
    return !entry->values.bad && entry->spawn.shared_id <= header->last_id;
}

static bool take_header(wire_reader *reader, wire_header *header, error *error) {
    size_t size_bytes = (size_t)(reader->end - reader->at);
    const void *start = take_bytes(reader, sizeof magic);
    if (size_bytes < HEADER_BYTES + CHECK_BYTES || !start ||
        memcmp(start, magic, sizeof magic) != 0)
        return FAIL(error, ASSETD_DAMAGED, "these %zu bytes are not a record", size_bytes);
    unsigned version = (unsigned)take_number(reader, 2);
    if (version < 1 || version > WIRE_VERSION)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "the record has version %u, and this library reads versions 1 and 2", version);
    header->kind = (assetd_record_kind)take_number(reader, 2);
    size_t declared_bytes = (size_t)take_number(reader, 4);
    header->covered_bytes = (uint32_t)take_number(reader, 4);
    header->number = take_number(reader, 8);
    header->last_id = take_number(reader, 8);
    if (declared_bytes != size_bytes)
        return FAIL(error, ASSETD_DAMAGED, "the record has %zu bytes, and %zu were given",
                    declared_bytes, size_bytes);
    if (header->kind > ASSETD_RECORD_CHANGES || header->last_id > INT64_MAX)
        return FAIL(error, ASSETD_DAMAGED, "the record's header is damaged");
    return true;
}

bool wire_open(const void *bytes, size_t size_bytes, wire_header *header, wire_reader *entries,
               error *error) {
    const unsigned char *start = bytes;
    if (size_bytes > WIRE_MAX_BYTES)
        return FAIL(error, ASSETD_LIMIT, "the record has %zu bytes, and the limit is %d",
                    size_bytes, WIRE_MAX_BYTES);
    wire_reader reader = {start, start + size_bytes, false};
    if (!take_header(&reader, header, error))
        return false;
    wire_reader check = {reader.end - CHECK_BYTES, reader.end, false};
    reader.end = check.at;
    if (take_number(&check, CHECK_BYTES) != hash_bytes(bytes, size_bytes - CHECK_BYTES))
        return FAIL(error, ASSETD_DAMAGED, "the record's bytes do not match their checksum");
    *entries = reader;
    for (wire_entry entry; reader.at != reader.end;) {
        size_t offset = (size_t)(reader.at - start);
        if (!wire_take_entry(&reader, &entry) || !entry_is_sound(&entry, header))
            return FAIL(error, ASSETD_DAMAGED, "the record's entry at byte %zu is damaged", offset);
    }
    return true;
}
