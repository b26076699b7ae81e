/* The files that maps refer to, each read or named once however many maps share it. */
#ifndef TILED_IMPORTER_H
#define TILED_IMPORTER_H

#include "content/tiled/tiled.h"

typedef struct importer {
    documents *documents;
    problems *problems;
    tiled_namer *namer;
    void *user;
    region memory;
    table files;
} importer;

typedef struct tiled_file {
    const char *path;
    json_t *root;
    bool is_read;
    const char *asset, *cause; /* once it has been named, one or the other */
} tiled_file;

void importer_free(importer *importer);

/* The record for a path, made if need be. NULL if `path` is, or memory ran out. */
tiled_file *importer_file(importer *importer, const char *path);

/* Reads either syntax into `memory`. `type` is what the file must be, or NULL for anything. */
json_t *importer_parse(importer *importer, region *memory, const char *path, const char *type,
                       const place *from);

/* As importer_parse, once. It gives NULL, and only the first time a problem, for a bad file. */
const tiled_file *importer_read(importer *importer, const char *path, const char *type,
                                const place *from);

/* The asset path of a file, or NULL with a problem. */
const char *importer_asset(importer *importer, const char *path, const place *from);

/* The names in the folder that holds `file`, sorted, as a list in the importer's memory. */
json_t *importer_list_folder(importer *importer, const char *file);

/* Members of Tiled's objects. One of the wrong type is a problem, and counts as absent. */
const char *member_text(problems *problems, const json_t *json, const char *key, const place *in);
double member_number(problems *problems, const json_t *json, const char *key, double otherwise,
                     const place *in);
uint32_t member_whole(problems *problems, const json_t *json, const char *key, const place *in);
bool member_flag(problems *problems, const json_t *json, const char *key, bool otherwise,
                 const place *in);

/* Empty unless it is a list of objects. */
json_t *member_list(problems *problems, const json_t *json, const char *key, const place *in);

/* Numbers keep the 15 digits that Tiled writes, so a printed manifest reads back the same. */
enum { TILED_DIGITS = 15 };
double tiled_round(double number);
json_t *tiled_number(double number);
json_t *tiled_pair(double x, double y);

#endif
