/* Where manifests and Tiled's files are read from: the disk, or the mounts. A file in the mounts is
 * named by its asset path, so it may be inside a zip, and a later mount may override it. */
#ifndef WORLD_MANIFEST_FILE_TREE_H
#define WORLD_MANIFEST_FILE_TREE_H

#include "base/buffer.h"
#include "files/encoding.h"
#include "mounts/catalog.h"

#include <limits.h>

/* Writes the asset path of a file on disk, or says why it has none. */
typedef bool file_namer(void *user, const char *file, asset_path path, error *error);

/* What became of the reads from the disk. */
typedef struct file_reads {
    uint64_t version, own_version; /* of the bytes that were read without roots, and within them */
    buffer own_files; /* the name of each file that counts in `own_version`, with its zero byte */
    bool left_roots;
} file_reads;

typedef struct file_tree {
    const catalog *catalog;
    bool in_mounts;
    const roots *roots; /* that confine the files on disk, or NULL */
    file_reads *reads;  /* or NULL */
    file_namer *namer;  /* with `user`, it stands in for a catalog */
    void *user;
} file_tree;

/* Finds the file that a user named: on disk, else as ZIP/PATH in a mounted zip, else as an asset
 * path. Returns its path in `tree`, which may be written in `room`. */
const char *file_tree_locate(file_tree *tree, const char *file, asset_path room);

/* Whether it is a regular file. */
bool file_tree_has(const file_tree *tree, const char *path);

/* Writes a file's asset path, as its mount spells it. */
bool file_tree_name(const file_tree *tree, const char *file, asset_path path, error *error);

/* As text_file_read. */
bool file_tree_read(const file_tree *tree, const char *path, text_file *file, error *error);

/* The version of a file in the mounts, or 0 if it is not there. */
uint64_t file_tree_version(const file_tree *tree, const char *path);

/* Visits the names of a folder's files, in no order. Hidden files are skipped, as in Tiled, and a
 * folder that cannot be listed is empty. Returns false only when memory runs out. */
typedef void name_visitor(void *user, const char *name);
bool file_tree_list(const file_tree *tree, const char *folder, name_visitor *visit, void *user);

/* Finds the file on disk whose path differs from `path` only in case. An exact name wins. */
bool file_respell(const char *path, char out[PATH_MAX]);

#endif
