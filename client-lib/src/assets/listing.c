/* Stat and listings, and the entries that the last one returned. */
#include "base/array.h"
#include "src/assets/assets.h"
#include "src/assets/pump/connection.h"
#include "src/assets/pump/query.h"

#include <string.h>

_Static_assert(sizeof(assetd_entry) == offsetof(assetd_entry, modified_s) + 2 * sizeof(uint64_t),
               "the ABI fixes its size");

/* A buffer that one large listing grew is not kept. */
enum { MOST_SPARE_BYTES = 65536 };

/* A program that only looks never pumps, and must still notice that its daemon has gone. */
#define LOOK_UNPUMPED_NS NS_PER_MS

static const char *read_text(const buffer *listing, size_t *at, uint64_t text_bytes) {
    const char *text = listing->data + *at;
    if (text_bytes >= listing->size_bytes - *at || text[text_bytes] != '\0')
        return NULL;
    *at += (size_t)text_bytes + 1;
    return text;
}

static bool read_record(const buffer *listing, size_t *at, void *record, size_t size_bytes) {
    if (listing->size_bytes - *at <= size_bytes)
        return false;
    memcpy(record, listing->data + *at, size_bytes);
    *at += size_bytes;
    return true;
}

/* Returns what is malformed, or NULL. */
static const char *read_entry(const buffer *listing, size_t *at, bool detailed,
                              assetd_entry *entry) {
    listed_entry record;
    if (!read_record(listing, at, &record, sizeof record))
        return "an entry is cut short";
    *entry = (assetd_entry){.path = read_text(listing, at, record.path_bytes),
                            .size_bytes = record.size_bytes,
                            .is_folder = record.is_folder != 0};
    if (!entry->path)
        return "a path does not end";
    if (!detailed)
        return NULL;
    stat_details details;
    if (!read_record(listing, at, &details, sizeof details) ||
        !(entry->mount = read_text(listing, at, details.mount_bytes)))
        return "an entry's details are cut short";
    entry->modified_s = details.modified_s;
    if (details.mount_bytes == 0)
        entry->mount = NULL;
    return NULL;
}

static assetd_status read_listing(assetd_client *client, query_kind kind, size_t *count) {
    for (size_t at = 0; at < client->listing.size_bytes; ++*count) {
        if (!array_reserve(&client->entries, &client->entry_capacity, *count + 1,
                           sizeof(assetd_entry)))
            return client_no_memory(client);
        const char *flaw =
            read_entry(&client->listing, &at, kind == QUERY_STAT, &client->entries[*count]);
        if (flaw)
            return client_fail(client, ASSETD_PROTOCOL, "malformed listing: %s", flaw);
    }
    return ASSETD_OK;
}

static const index_reader *current_index(assetd_client *client) {
    uint64_t now_ns = stopwatch_now_ns();
    if (now_ns - client->looked_ns > LOOK_UNPUMPED_NS) {
        client->looked_ns = now_ns;
        client_pump_briefly(client);
    }
    return shared_index_get(client);
}

/* Writes the records that the daemon would send. */
static bool add_node(buffer *records, const tree_node *node) {
    listed_entry record = {node->is_file ? node->size_bytes : 0, !node->is_file,
                           (uint32_t)strlen(node->path)};
    return buffer_add(records, &record, sizeof record) &&
           buffer_add(records, node->path, record.path_bytes + (size_t)1);
}

/* These two return ASSETD_PENDING if the daemon must be asked. */
static assetd_status stat_locally(assetd_client *client, const index_reader *index,
                                  const char *path, buffer *records) {
    index_entry found;
    index_answer answer = index_stat(index, path, &found);
    if (answer != INDEX_FOUND)
        return answer == INDEX_MISSING ? shared_index_miss(client, path) : ASSETD_PENDING;
    stat_details details = {found.node->modified_s, strlen(found.mount)};
    bool added = add_node(records, found.node) && buffer_add(records, &details, sizeof details) &&
                 buffer_add(records, found.mount, (size_t)details.mount_bytes + 1);
    return added ? ASSETD_OK : client_no_memory(client);
}

static assetd_status list_locally(assetd_client *client, const index_reader *index,
                                  const char *pattern, buffer *records) {
    listing listing;
    if (!index_list(index, pattern, &listing))
        return ASSETD_PENDING;
    for (size_t i = 0; i < listing.count; i++)
        add_node(records, listing.hits[i].node);
    listing_free(&listing);
    return records->failed ? client_no_memory(client) : ASSETD_OK;
}

void assetd_remember_names(assetd_client *client) {
    if (!client)
        return;
    client->index.is_kept = true;
    if (!client->index.bytes)
        client->index.generation = 0; /* it may have been let go as of no use */
}

/* With a kept index, only a name that may be the daemon's waits for a daemon that is down. */
static assetd_status ask_daemon(assetd_client *client, query_kind kind, const char *argument,
                                buffer *records) {
    const shared_index *index = &client->index;
    if (!index->is_kept)
        return client_query(client, kind, argument, ABSENCE_NEVER, records);
    assetd_status status = client_query(client, kind, argument, ABSENCE_SEEN, records);
    if (status != ASSETD_NO_DAEMON) {
        shared_index_get(client); /* it could not be asked for while a mount was on its way */
        if (list_linked(&index->want.in_queue))
            client_pump_briefly(client);
        return status;
    }
    if (kind == QUERY_STAT && index->has_all_mounts && !index_may_have(&index->reader, argument))
        return client_fail(client, ASSETD_NOT_FOUND, "the daemon is down, and did not have \"%s\"",
                           argument);
    return client_query(client, kind, argument, ABSENCE_WAITED_OUT, records);
}

static assetd_status answer(assetd_client *client, query_kind kind, const char *argument,
                            buffer *records) {
    const index_reader *index = kind == QUERY_PREFABS ? NULL : current_index(client);
    assetd_status status = !index               ? ASSETD_PENDING
                           : kind == QUERY_STAT ? stat_locally(client, index, argument, records)
                                                : list_locally(client, index, argument, records);
    return status == ASSETD_PENDING ? ask_daemon(client, kind, argument, records) : status;
}

assetd_status client_list(assetd_client *client, query_kind kind, const char *argument,
                          const assetd_entry **entries, size_t *count) {
    size_t found = 0;
    assetd_status status = client_check_given(client, argument, "the path");
    if (status == ASSETD_OK)
        status = client_check_usable(client);
    if (status == ASSETD_OK)
        status = client_check_name(client, argument, "the path");
    if (status == ASSETD_OK) {
        /* Not into the last listing, which the argument may be a part of. */
        buffer records = client->spare_listing;
        buffer_clear(&records);
        status = answer(client, kind, argument, &records);
        client->spare_listing = status == ASSETD_OK ? client->listing : records;
        if (client->spare_listing.capacity_bytes > MOST_SPARE_BYTES)
            buffer_free(&client->spare_listing);
        if (status == ASSETD_OK) {
            client->listing = records;
            status = read_listing(client, kind, &found);
        }
    }
    if (entries)
        *entries = status == ASSETD_OK ? client->entries : NULL;
    if (count)
        *count = status == ASSETD_OK ? found : 0;
    return status;
}

assetd_status assetd_stat(assetd_client *client, const char *path, assetd_entry *entry) {
    const assetd_entry *entries;
    size_t count;
    assetd_status status = client_list(client, QUERY_STAT, path, &entries, &count);
    if (status == ASSETD_OK && count != 1)
        status = client_fail(client, ASSETD_PROTOCOL, "malformed listing: %zu entries for one path",
                             count);
    if (entry)
        *entry = status == ASSETD_OK ? entries[0] : (assetd_entry){.path = ""};
    return status;
}

assetd_status assetd_list(assetd_client *client, const char *pattern, const assetd_entry **entries,
                          size_t *count) {
    return client_list(client, QUERY_LIST, pattern, entries, count);
}
