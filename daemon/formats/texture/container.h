/* DDS and KTX2, the files that have their mips already. Their headers are fixed fields and
 * arithmetic, so the daemon reads them itself. Nothing here allocates or does I/O. */
#ifndef FORMATS_TEXTURE_CONTAINER_H
#define FORMATS_TEXTURE_CONTAINER_H

#include "base/error.h"
#include "protocol/texture.h"

enum { CONTAINER_HEAD_BYTES = 512, CONTAINER_MOST_MIPS = 16 };

/* A mip lies in the file as runs of one size, a stride apart. A DDS has a run for each face of each
 * layer, and a KTX2 has one for them all. */
typedef struct container_mip {
    uint64_t offset, stored_bytes, size_bytes; /* of its first run */
} container_mip;

typedef struct container {
    asset_shape shape; /* at the full size */
    container_mip mips[CONTAINER_MOST_MIPS];
    uint32_t run_count;
    uint64_t stride_bytes;
    bool is_zstd;     /* each run is compressed */
    bool lacks_alpha; /* every fourth byte is padding, which the format takes for alpha */
} container;

/* "DDS", "KTX2", or NULL for a file that starts in any other way. */
const char *container_name(const uint8_t *head, size_t head_bytes);

/* `head` has the file's first CONTAINER_HEAD_BYTES, or all of a shorter file. `linear` decides for
 * a header that does not say whether it is sRGB. Every run is then within the file, and not empty.
 */
bool container_parse(const uint8_t *head, uint64_t file_bytes, bool linear, container *container,
                     error *error);

/* For the two parsers. Their `head` has CONTAINER_HEAD_BYTES, with zeros past the file's end. */
bool dds_parse(const uint8_t *head, uint64_t file_bytes, bool linear, container *container,
               error *error);
bool ktx2_parse(const uint8_t *head, uint64_t file_bytes, container *container, error *error);

/* Checks these, and gives the shape all the mips that its sides allow. 0 layers are 1. */
bool container_set_sides(asset_shape *shape, uint32_t width, uint32_t height, uint32_t faces,
                         uint32_t layers, bool is_volume, error *error);

#endif
