#include "base/array.h"
#include "base/table.h"
#include "files/encoding.h"
#include "files/stored_pixels.h"
#include "files/zip_format.h"
#include "files/zip_header.h"
#include "mounts/mount.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    WINDOW_BYTES = 262144, /* holds the largest header */
    /* A name implies its folders, so a few deep names could fill memory with them. */
    INDEX_ALLOWANCE_BYTES = 32 << 20,
    INDEX_GROWTH = 8,
    KNOWN_HOURS = 509
};

typedef struct known_hour {
    uint32_t key; /* a DOS date and hour, plus one */
    int64_t start_s;
} known_hour;

typedef struct indexer {
    mount *mount;
    zip_directory directory;
    const char *encoding;
    buffer links; /* of zip_link */
    uint64_t done_bytes, count, stored_bytes;
    uint64_t window_from, window_end; /* counted from the directory's start */
    uint64_t most_folders, file_count;
    table folders; /* hashes alone */
    known_hour hours[KNOWN_HOURS];
    asset_path last_name;
    zip_header header;
    uint8_t window[WINDOW_BYTES];
} indexer;

/* What one pass over the directory does with each header. */
typedef bool header_visit(indexer *indexer, const uint8_t *bytes, error *error);

static bool fail_damaged(const indexer *indexer, error *error) {
    return FAIL(error, ASSETD_DAMAGED,
                "%s: the zip's directory is damaged at entry %" PRIu64 " of %" PRIu64
                "; copy or download it again",
                indexer->mount->location, indexer->count + 1, indexer->directory.count);
}

/* The next bytes of the directory, or NULL. */
static const uint8_t *peek(indexer *indexer, size_t size_bytes, error *error) {
    uint64_t left_bytes = indexer->directory.size_bytes - indexer->done_bytes;
    if (size_bytes > left_bytes) {
        fail_damaged(indexer, error);
        return NULL;
    }
    if (indexer->done_bytes + size_bytes > indexer->window_end) {
        size_t read_bytes = (size_t)MIN(left_bytes, WINDOW_BYTES);
        if (!zip_read(indexer->mount->origin, indexer->window, read_bytes,
                      indexer->directory.offset + indexer->done_bytes, error))
            return NULL;
        indexer->window_from = indexer->done_bytes;
        indexer->window_end = indexer->done_bytes + read_bytes;
    }
    return indexer->window + (indexer->done_bytes - indexer->window_from);
}

/* Gives NULL, or why the name is left out. */
static const char *path_of(const mount *mount, const zip_header *header, asset_path path) {
    memcpy(path, mount->prefix, strlen(mount->prefix) + 1);
    const char *cause =
        header->bad_name ? header->bad_name : asset_path_append(path, header->name, NULL);
    if (!cause && !header->is_folder && strcmp(path, mount->prefix) == 0)
        return "names no file";
    return cause;
}

/* A zip's times are local, as PhysicsFS takes them. mktime is slow, so its answers are kept. */
static uint32_t modified_s(indexer *indexer, uint32_t dos) {
    uint32_t key = (dos >> 11) + 1;
    known_hour *hour = &indexer->hours[key % KNOWN_HOURS];
    if (hour->key != key) {
        struct tm local = {.tm_year = (int)(dos >> 25) + 80,
                           .tm_mon = (int)(dos >> 21 & 15) - 1,
                           .tm_mday = (int)(dos >> 16 & 31),
                           .tm_hour = (int)(dos >> 11 & 31),
                           .tm_isdst = -1};
        *hour = (known_hour){key, mktime(&local)};
    }
    return tree_time(hour->start_s + (int64_t)(dos >> 5 & 63) * 60 + (int64_t)(dos & 31) * 2);
}

static bool add_header(indexer *indexer, const zip_header *header, error *error) {
    mount *mount = indexer->mount;
    if (stored_pixels_own_name(header->name))
        return stored_pixels_add(mount->origin, header, error);
    asset_path path;
    const char *cause = path_of(mount, header, path);
    if (cause) {
        error_set(error, ASSETD_INVALID, "%s: the name \"%.300s\" %s", mount->location,
                  header->name, cause);
        return mount_leave_out(mount, error, error);
    }
    tree_node *node = mount_add(mount, mount->tree, path, header->is_folder, error);
    if (node && !(header->is_folder && node->is_file))
        node->modified_s = modified_s(indexer, header->dos_time);
    if (node && !header->is_folder) {
        node->size_bytes = header->size_bytes;
        node->stored_bytes = header->stored_bytes;
        node->offset = header->offset;
        node->crc = header->crc;
        node->method = header->method;
        node->flaw = (uint8_t)header->flaw;
    }
    if (!node || header->is_folder || header->flaw != FLAW_LINK)
        return node != NULL;
    zip_link link = {.node = owned_tree_ref(mount->tree, node)};
    return buffer_add(&indexer->links, &link, sizeof link) || fail_no_memory(error);
}

static uint64_t most_node_bytes(const indexer *indexer) {
    uint64_t named_bytes =
        indexer->done_bytes + indexer->count * indexer->mount->origin->prefix_bytes;
    return INDEX_ALLOWANCE_BYTES + INDEX_GROWTH * named_bytes;
}

static bool within_limits(const indexer *indexer, error *error) {
    const mount *mount = indexer->mount;
    if (indexer->stored_bytes / CONTENT_OVERLAP > indexer->directory.offset)
        return FAIL(error, ASSETD_LIMIT,
                    "%s: its entries overlap more than the limit of %d times, as a zip bomb's do",
                    mount->location, CONTENT_OVERLAP);
    if (mount->tree->view.node_bytes > most_node_bytes(indexer))
        return FAIL(error, ASSETD_LIMIT,
                    "%s: its names imply folders that take more than the limit of %d times the "
                    "room of the names themselves",
                    mount->location, INDEX_GROWTH);
    return true;
}

static bool parse_header(indexer *indexer, const uint8_t *bytes, error *error) {
    return zip_header_parse(&indexer->header, bytes, &indexer->directory, indexer->encoding,
                            error) ||
           FAIL(error, error->status, "%s: %s", indexer->mount->location, error->text);
}

static bool index_header(indexer *indexer, const uint8_t *bytes, error *error) {
    if (!parse_header(indexer, bytes, error))
        return false;
    indexer->stored_bytes += indexer->header.stored_bytes;
    return add_header(indexer, &indexer->header, error) && within_limits(indexer, error);
}

/* Only a slash past what a name shares with the one before can imply a new folder. */
static bool estimate_folders(indexer *indexer, const uint8_t *bytes, error *error) {
    (void)error;
    const char *name = (const char *)bytes + ZIP_CENTRAL_BYTES;
    size_t name_bytes = MIN(zip_16(bytes + 28), CONTENT_PATH_BYTES), at = 0;
    while (at < name_bytes && name[at] && name[at] == indexer->last_name[at])
        at++;
    for (; at < name_bytes; at++) {
        indexer->most_folders += name[at] == '/' || name[at] == '\\';
        indexer->last_name[at] = name[at];
    }
    indexer->last_name[name_bytes] = '\0';
    return true;
}

static bool count_entries(indexer *indexer, const uint8_t *bytes, error *error) {
    if (!parse_header(indexer, bytes, error))
        return false;
    asset_path path;
    if (path_of(indexer->mount, &indexer->header, path))
        return true;
    indexer->file_count += !indexer->header.is_folder;
    uint64_t hash = asset_path_hash("", false);
    for (const char *name = path, *end; *name; name = end + (*end == '/')) {
        end = strchrnul(name, '/');
        if (!*end && !indexer->header.is_folder)
            break;
        hash = hash_number(hash ^ hash_bytes(name, (size_t)(end - name)));
        if (!table_find(&indexer->folders, hash, NULL, NULL) &&
            !table_add(&indexer->folders, hash, indexer))
            return fail_no_memory(error);
    }
    return indexer->file_count + indexer->folders.count <= CONTENT_ENTRIES ||
           mount_fail_entries(indexer->mount, error);
}

static bool read_header(indexer *indexer, header_visit *visit, error *error) {
    const uint8_t *bytes = peek(indexer, ZIP_CENTRAL_BYTES, error);
    if (!bytes)
        return false;
    if (zip_32(bytes) != ZIP_CENTRAL_MARK)
        return fail_damaged(indexer, error);
    size_t size_bytes = zip_header_bytes(bytes);
    bytes = peek(indexer, size_bytes, error);
    if (!bytes)
        return false;
    indexer->done_bytes += size_bytes;
    if (++indexer->count > CONTENT_ENTRIES)
        return mount_fail_entries(indexer->mount, error);
    return visit(indexer, bytes, error);
}

static bool read_headers(indexer *indexer, header_visit *visit, error *error) {
    indexer->done_bytes = indexer->count = indexer->window_end = 0;
    while (indexer->done_bytes < indexer->directory.size_bytes)
        if (!read_header(indexer, visit, error))
            return false;
    return indexer->count >= indexer->directory.count || fail_damaged(indexer, error);
}

/* The stated count may be false, and leaves out the folders that names imply. So the entries are
 * counted before memory is spent on them, each time more exactly, until they are sure to fit. */
static bool check_count(indexer *indexer, error *error) {
    if (indexer->directory.size_bytes / strlen("a/") <= CONTENT_ENTRIES)
        return true;
    if (!read_headers(indexer, estimate_folders, error))
        return false;
    bool fits = indexer->count + indexer->most_folders <= CONTENT_ENTRIES ||
                read_headers(indexer, count_entries, error);
    table_free(&indexer->folders);
    return fits;
}

/* The directory's figures may be false, and then the tree grows, or gives the room back. */
static bool reserve(const indexer *indexer, error *error) {
    const zip_directory *directory = &indexer->directory;
    uint64_t count =
        MIN(MAX(directory->count, indexer->count), directory->size_bytes / ZIP_CENTRAL_BYTES);
    uint64_t name_bytes = MIN(directory->size_bytes - count * ZIP_CENTRAL_BYTES, count * 128);
    return owned_tree_reserve(indexer->mount->tree, (size_t)count, (size_t)name_bytes) ||
           fail_no_memory(error);
}

static bool read_directory(indexer *indexer, error *error) {
    if (!zip_find_directory(indexer->mount->origin, &indexer->directory, error))
        return false;
    if (indexer->directory.count > CONTENT_ENTRIES)
        return mount_fail_entries(indexer->mount, error);
    return check_count(indexer, error) && reserve(indexer, error) &&
           read_headers(indexer, index_header, error) &&
           zip_links_resolve(indexer->mount, (void *)indexer->links.data,
                             indexer->links.size_bytes / sizeof(zip_link), most_node_bytes(indexer),
                             error);
}

bool zip_index(mount *mount, error *error) {
    indexer *indexer = calloc(1, sizeof *indexer);
    if (!indexer)
        return fail_no_memory(error);
    indexer->mount = mount;
    indexer->encoding = encoding_of_code_page(mount->options.code_page, error);
    bool done = indexer->encoding && read_directory(indexer, error);
    stored_pixels_sort(mount->origin);
    buffer_free(&indexer->links);
    free(indexer);
    return done;
}
