/* Writes a zip's headers. Nothing in them tells when, where or by whom the pack was made. */
#ifndef PACK_WRITER_H
#define PACK_WRITER_H

#include "ctl/pack/output.h"

typedef struct packed_file {
    const char *path;
    uint64_t size_bytes, stored_bytes; /* frames can make stored_bytes the larger, by 0.03% */
    uint64_t offset;                   /* of its local header */
    bool is_cut_at_mips;
    size_t checks_bytes; /* of the header's last field, which is written with the data */
    uint32_t crc;
    bool compressed, is_folder;
} packed_file;

/* Its size depends only on the path, `offset` and `size_bytes`, so it can be written again in
 * place. */
bool writer_local_header(output *output, const packed_file *file, error *error);

/* Ends the zip. */
bool writer_directory(output *output, const packed_file *files, size_t count, error *error);

/* Whether a file is a zip whose every entry has a header as these write it. */
bool writer_wrote(const char *path);

#endif
