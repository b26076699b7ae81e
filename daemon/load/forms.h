/* The forms in which a file can be delivered, and what is known of a blob before it is made. */
#ifndef LOAD_FORMS_H
#define LOAD_FORMS_H

#include "core/store.h"
#include "files/entry.h"
#include "formats/media.h"
#include "protocol/protocol.h"

/* Part of an asset in its form, as it was asked for: it may pass the end. Zeroed, it is the whole.
 */
typedef struct asked_range {
    bool is_set, is_streamed;
    uint64_t offset_bytes, size_bytes;
} asked_range;

/* What a blob is made from. */
typedef struct blob_source {
    entry entry;
    asset_form form;
    asked_range range;
    media_info info; /* of a decoded form, once it is probed */
} blob_source;

blob_key source_key(const blob_source *source);
uint64_t source_whole_bytes(const blob_source *source);

/* Where the blob lies in the whole. */
uint64_t source_offset_bytes(const blob_source *source);
uint64_t source_size_bytes(const blob_source *source);
asset_shape source_shape(const blob_source *source);

/* Fills the info. The answers of recent probes are kept, for any thread. With `quick` it only looks
 * among those, and fails with ASSETD_PENDING if the file would have to be read. */
bool source_probe(blob_source *source, bool quick, error *error);

/* Chooses a member's form by its extension. Returns false if the member is left out. */
bool form_of_member(const entry *entry, delivery delivery, asset_form *form);

/* "bytes", "image" or "sound". */
const char *form_name(asset_form form);

#endif
