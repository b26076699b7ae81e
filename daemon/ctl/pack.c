/* `assetctl pack`: mounts the sources as the daemon would, and packs what it would serve. */
#include "base/array.h"
#include "ctl/pack/entries.h"
#include "ctl/pack/writer.h"
#include "ctl/show.h"
#include "files/encoding.h"
#include "files/origin.h"
#include "files/stored_pixels.h"
#include "files/zip_header.h"
#include "mounts/catalog.h"

#include <stdlib.h>
#include <string.h>

/* Above the highest level, zstd only widens its window, which we keep fixed. */
enum { DEFAULT_LEVEL = 7, HIGHEST_LEVEL = 19 };

/* For a file that a later source spells in another case. A daemon that ignores case takes it for
 * overridden, but in one pack both spellings would stay, and the exact spelling would win. */
typedef enum case_rule {
    CASE_UNSTATED, /* such a file is an error */
    CASE_IGNORED,  /* it is left out */
    CASE_KEPT      /* it is packed too */
} case_rule;

typedef struct packing {
    const char *out;
    char **sources; /* and then NULL */
    int level;
    bool decode, force;
    catalog_options options;
    case_rule case_rule;

    uint64_t own_version; /* of the pack that this one replaces */
    entry *entries;
    size_t count, capacity, file_count;
    uint64_t size_bytes, pack_bytes;
} packing;

static bool parse_level(packing *packing, const char *text, error *error) {
    char *end;
    long level = strtol(text, &end, 10);
    if (*end || level < 1 || level > HIGHEST_LEVEL)
        return FAIL(error, ASSETD_INVALID, "--level is a whole number from 1 to %d, not \"%s\"",
                    HIGHEST_LEVEL, text);
    packing->level = (int)level;
    return true;
}

static bool read_options(packing *packing, arguments at, error *error) {
    while (arguments_next(&at)) {
        if ((strcmp(at.name, "level") == 0 && !parse_level(packing, at.value, error)) ||
            (strcmp(at.name, "code-page") == 0 &&
             !catalog_choose_code_page(&packing->options, at.value, error)))
            return false;
        if (strcmp(at.name, "ignore-case") == 0)
            packing->case_rule = CASE_IGNORED;
        else if (strcmp(at.name, "keep-case") == 0)
            packing->case_rule = CASE_KEPT;
    }
    return *packing->out || FAIL(error, ASSETD_INVALID, "pack needs the name of the file to write");
}

/* A pack that silently lacked a file would be found out only by a player. */
static bool mount_sources(const packing *packing, catalog *catalog, error *error) {
    bool complete = true;
    for (char **path = packing->sources; *path; path++)
        if (!catalog_mount(catalog, *path, NULL, NULL, error))
            return false;
    for (size_t i = 0; i < catalog_mount_count(catalog); i++) {
        const char *left_out = catalog_mount_info(catalog, i).left_out;
        fputs(left_out, stderr);
        complete &= !*left_out;
    }
    return complete ||
           FAIL(error, ASSETD_INVALID, "%s was not written, as it would lack what is named above%s",
                packing->out,
                packing->options.follow_links
                    ? ""
                    : "; --follow-links packs what a symbolic link leads out to");
}

static bool collect(void *user, const entry *entry, error *error) {
    packing *packing = user;
    const origin *origin = entry->origin;
    if (origin && origin->kind == ORIGIN_DIRECTORY && entry->file_version == packing->own_version)
        return true;
    const char *path = entry->path;
    if (stored_pixels_own_name(path)) /* left by extracting a pack */
        return true;
    const char *cause = encoding_is_utf8(path) ? zip_name_drive_error(path) : "is not UTF-8";
    if (cause)
        return FAIL(error, ASSETD_INVALID, "%s: the name \"%.300s\" %s; rename it to pack it",
                    origin ? origin->name : "a folder", path, cause);
    if (!array_reserve(&packing->entries, &packing->capacity, packing->count + 1, sizeof *entry))
        return fail_no_memory(error);
    char *kept = strdup(path);
    if (!kept)
        return fail_no_memory(error);
    packing->entries[packing->count] = *entry;
    packing->entries[packing->count++].path = kept;
    return true;
}

/* An entry that is left out loses its path. */
static void leave_out(entry *entry) {
    free((char *)entry->path);
    entry->path = NULL;
}

/* Equal for whatever lies in the folder. */
static int compare_to_contents(const void *folder, const void *item) {
    const char *path = ((const entry *)item)->path;
    size_t length = strlen(folder);
    int order = strncmp(folder, path, length);
    return order ? order : '/' - (unsigned char)path[length];
}

/* Only an empty folder needs an entry of its own. */
static void leave_out_implied_folders(packing *packing) {
    for (size_t i = 0; i < packing->count; i++) {
        entry *at = &packing->entries[i];
        if (!at->origin &&
            bsearch(at->path, at + 1, packing->count - i - 1, sizeof *at, compare_to_contents))
            leave_out(at);
    }
}

typedef struct spelling {
    entry *entry;
    size_t source; /* from the first */
} spelling;

/* Of the spellings of one name, those from the last source come first. */
static int compare_spellings(const void *left, const void *right) {
    const spelling *a = left, *b = right;
    int order = asset_path_compare_folded(a->entry->path, b->entry->path);
    return order ? order : (a->source < b->source) - (a->source > b->source);
}

static size_t list_files(const catalog *catalog, entry *entries, size_t count, spelling *files) {
    size_t file_count = 0, source = 0;
    for (entry *at = entries; at < entries + count; at++) {
        if (!at->origin)
            continue;
        while (catalog_mount_info(catalog, source).spec != at->mount)
            source = (source + 1) % catalog_mount_count(catalog);
        files[file_count++] = (spelling){at, source};
    }
    qsort(files, file_count, sizeof *files, compare_spellings);
    return file_count;
}

static bool leave_out_hidden(const spelling *files, size_t count, case_rule rule, error *error) {
    for (size_t i = 1, winner = 0; i < count; i++) {
        const entry *won = files[winner].entry;
        entry *at = files[i].entry;
        if (asset_path_compare_folded(won->path, at->path) != 0)
            winner = i;
        if (files[i].source == files[winner].source)
            continue;
        if (rule == CASE_UNSTATED)
            return FAIL(error, ASSETD_INVALID,
                        "\"%.300s\" in %.300s and \"%.300s\" in %.300s differ only in case; "
                        "--ignore-case packs only the later, and --keep-case packs both",
                        at->path, at->mount, won->path, won->mount);
        leave_out(at);
    }
    return true;
}

static bool settle_spellings(packing *packing, const catalog *catalog, error *error) {
    if (packing->case_rule == CASE_KEPT || catalog_mount_count(catalog) < 2)
        return true;
    spelling *files = calloc(packing->count + 1, sizeof *files);
    if (!files)
        return fail_no_memory(error);
    size_t count = list_files(catalog, packing->entries, packing->count, files);
    bool done = leave_out_hidden(files, count, packing->case_rule, error);
    free(files);
    return done;
}

static bool choose_entries(packing *packing, const catalog *catalog, error *error) {
    if (!catalog_match(&(lookup){.catalog = catalog}, "**", true, collect, packing, error))
        return false;
    leave_out_implied_folders(packing);
    if (!settle_spellings(packing, catalog, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < packing->count; i++)
        if (packing->entries[i].path)
            packing->entries[kept++] = packing->entries[i];
    packing->count = kept;
    return true;
}

static void on_progress(void *bar, size_t done_files, uint64_t done_bytes) {
    show_progress(bar, done_files, done_bytes);
}

static void warn_of_pixels(const char *path, const char *cause) {
    command_complain(0, "\"%.900s\" is packed without its pixels: it %s", path, cause);
}

static bool write_pack(packing *packing, output *output, error *error) {
    for (size_t i = 0; i < packing->count; i++) {
        packing->file_count += packing->entries[i].origin != NULL;
        packing->size_bytes += packing->entries[i].size_bytes;
    }
    progress_bar bar = {"packing", packing->count, .total_bytes = packing->size_bytes};
    pack_task task = {.entries = packing->entries,
                      .count = packing->count,
                      .level = packing->level,
                      .decode = packing->decode,
                      .warn = warn_of_pixels,
                      .progress = on_progress,
                      .user = &bar};
    bool done = entries_write(&task, output, error) && output_commit(output, error);
    packing->pack_bytes = output->position;
    show_clear_progress(&bar);
    return done;
}

/* `assetctl pack *.pk3` names an original as the output. */
static bool may_replace(const packing *packing, const struct stat *old, error *error) {
    if (packing->force || !S_ISREG(old->st_mode) || old->st_size == 0)
        return true;
    struct stat source;
    for (char **path = packing->sources; *path; path++)
        if (stat(*path, &source) == 0 && source.st_dev == old->st_dev &&
            source.st_ino == old->st_ino)
            return true;
    return writer_wrote(packing->out) ||
           FAIL(error, ASSETD_INVALID,
                "%s is not a pack that assetctl wrote, and would be lost; the first name is the "
                "file to write, so put a new one before it, or add --force",
                packing->out);
}

/* The output is opened after the listing, so that it cannot be in it. */
static bool pack(packing *packing, error *error) {
    struct stat old;
    if (stat(packing->out, &old) == 0) {
        if (!may_replace(packing, &old, error))
            return false;
        packing->own_version = version_of_file(&old);
    }
    catalog *catalog = catalog_create(&packing->options);
    if (!catalog)
        return fail_no_memory(error);
    output output = {0};
    bool done = mount_sources(packing, catalog, error) && choose_entries(packing, catalog, error) &&
                output_open(&output, packing->out, error) && write_pack(packing, &output, error);
    output_close(&output);
    for (size_t i = 0; i < packing->count; i++)
        free((char *)packing->entries[i].path);
    free(packing->entries);
    catalog_destroy(catalog);
    return done;
}

static bool report(const packing *packing, bool json) {
    long long size_bytes = (long long)packing->size_bytes;
    long long pack_bytes = (long long)packing->pack_bytes;
    if (json)
        return show_json(json_pack("{s:o, s:I, s:I, s:I}", "path", show_string(packing->out),
                                   "files", (long long)packing->file_count, "size_bytes",
                                   size_bytes, "pack_bytes", pack_bytes));
    printf("%s: %s, %s packed into %s\n", show_text(packing->out).text,
           show_count((long long)packing->file_count, "file").text, show_bytes(size_bytes).text,
           show_bytes(pack_bytes).text);
    return true;
}

int command_pack(command *command) {
    packing packing = {.out = command->operands[0],
                       .sources = command->operands + 1,
                       .level = DEFAULT_LEVEL,
                       .decode = command_option(command, "decode"),
                       .force = command_option(command, "force"),
                       .options.follow_links = command_option(command, "follow-links")};
    error error;
    if (!read_options(&packing, command->arguments, &error))
        return command_complain(COMMAND_MISUSED, "%s", error.text);
    if (!pack(&packing, &error))
        return command_complain(COMMAND_FAILED, "%s", error.text);
    return report(&packing, command->json) ? COMMAND_DONE : COMMAND_FAILED;
}
