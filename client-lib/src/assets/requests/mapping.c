#include "src/assets/requests/mapping.h"

#include "base/array.h"
#include "base/sparse_map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ALIGNMENT = 64,
    SHARE_TO_COPY = 4,
    STEP_VIEWS = 64,
    STEP_COPY_BYTES = 65536,
    /* The copy moves into place a window at a time. The kernel joins neighbouring windows; even if
     * it did not, this many are far from a process's 65,530 mappings. */
    MOST_WINDOWS = 1024,
    LEAST_WINDOW_PAGES = 256
};

struct client_mapping {
    char *base;
    uint64_t size_bytes;
    size_t page_bytes, page_count, last_used_byte;
    int descriptor;          /* -1 once the copy has replaced it */
    list uncounted, counted; /* requests */

    /* Only for an old one. */
    list in_client;
    size_t needed_pages, most_copied_pages;
    uint32_t *view_counts; /* for each page */
    char *copy;            /* laid out as the arena is. Its first `moved_pages` have left it */
    size_t copied_pages, moved_pages;
    bool stuck; /* the system refused a step, which waits for the next release */
};

client_mapping *client_mapping_open(int descriptor, uint64_t size_bytes, error *error) {
    if (!shared_has_size(descriptor, size_bytes)) {
        error_set(error, ASSETD_PROTOCOL, "the daemon's arena is not of the size that it declares");
        return NULL;
    }
    client_mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping) {
        fail_no_memory(error);
        return NULL;
    }
    mapping->base = (char *)map_shared(descriptor, size_bytes);
    if (!mapping->base) {
        error_set(error, ASSETD_NO_MEMORY,
                  "cannot map the daemon's arena of %" PRIu64
                  " bytes: lower memory.cap, or raise this process's limit on address space",
                  size_bytes);
        free(mapping);
        return NULL;
    }
    mapping->size_bytes = size_bytes;
    mapping->page_bytes = (size_t)getpagesize();
    mapping->page_count = (size_t)(size_bytes - 1) / mapping->page_bytes + 1;
    mapping->descriptor = descriptor;
    list_init(&mapping->uncounted);
    list_init(&mapping->counted);
    return mapping;
}

const char *client_mapping_bytes(client_mapping *mapping, uint64_t offset, uint64_t size_bytes) {
    static const _Alignas(ALIGNMENT) char nothing[ALIGNMENT];
    if (size_bytes == 0)
        return nothing;
    bool fits = offset < mapping->size_bytes && size_bytes < mapping->size_bytes - offset;
    if (!fits || offset % ALIGNMENT != 0)
        return NULL;
    mapping->last_used_byte = MAX(mapping->last_used_byte, (size_t)(offset + size_bytes));
    return mapping->base + offset;
}

static size_t bytes_of(const client_mapping *mapping, size_t pages) {
    return pages * mapping->page_bytes;
}

static void close_if_unused(assetd_client *client, client_mapping *mapping) {
    if (!list_empty(&mapping->uncounted) || !list_empty(&mapping->counted))
        return;
    munmap(mapping->base, bytes_of(mapping, mapping->page_count));
    if (mapping->copy && mapping->moved_pages < mapping->page_count)
        munmap(mapping->copy + bytes_of(mapping, mapping->moved_pages),
               bytes_of(mapping, mapping->page_count - mapping->moved_pages));
    if (mapping->descriptor >= 0)
        client_discard(client, mapping->descriptor);
    list_remove(&mapping->in_client);
    free(mapping->view_counts);
    free(mapping);
}

/* Pages from `first` up to `end`. */
typedef struct page_range {
    size_t first, end;
} page_range;

/* View 0 is the request's own, and its members follow. */
static page_range pages_of(const client_request *request, size_t index) {
    const client_view *view = index == 0 ? &request->own : &request->members[index - 1]->view;
    if (view->size_bytes == 0)
        return (page_range){0};
    size_t offset = (size_t)(view->data - request->mapping->base);
    size_t page_bytes = request->mapping->page_bytes;
    return (page_range){offset / page_bytes, (offset + view->size_bytes) / page_bytes + 1};
}

static void count_step(client_mapping *mapping) {
    client_request *request = CONTAINER_OF(mapping->uncounted.next, client_request, in_mapping);
    for (size_t i = 0; i < STEP_VIEWS && request->counted_views <= request->member_count; i++) {
        page_range pages = pages_of(request, request->counted_views++);
        for (size_t page = pages.first; page < pages.end; page++)
            mapping->needed_pages += mapping->view_counts[page]++ == 0;
    }
    if (request->counted_views > request->member_count) {
        list_remove(&request->in_mapping);
        list_append(&mapping->counted, &request->in_mapping);
    }
}

static void uncount(client_mapping *mapping, page_range pages) {
    /* Assets do not overlap, so only the first and last page can differ from those between. */
    page_range freed = {0};
    for (size_t page = pages.first; page < pages.end; page++) {
        if (--mapping->view_counts[page] > 0)
            continue;
        mapping->needed_pages--;
        if (page < mapping->moved_pages)
            freed = (page_range){freed.end == page ? freed.first : page, page + 1};
    }
    if (freed.end > 0)
        madvise(mapping->base + bytes_of(mapping, freed.first),
                bytes_of(mapping, freed.end - freed.first), MADV_DONTNEED);
}

void client_mapping_attach(client_mapping *mapping, client_request *request) {
    if (request->own.size_bytes == 0 && request->member_count == 0)
        return;
    request->mapping = mapping;
    list_append(&mapping->uncounted, &request->in_mapping);
}

void client_mapping_detach(assetd_client *client, client_request *request) {
    client_mapping *mapping = request->mapping;
    list_remove(&request->in_mapping);
    if (!mapping || mapping == client->mapping)
        return;
    for (size_t i = 0; i < request->counted_views; i++)
        uncount(mapping, pages_of(request, i));
    mapping->stuck = false;
    client->old_mappings_busy = true;
    close_if_unused(client, mapping);
}

void client_mapping_retire(assetd_client *client) {
    client_mapping *mapping = client->mapping;
    if (!mapping)
        return;
    client->mapping = NULL;
    client->old_mappings_busy = true;
    uint64_t sharers = client->local.counters ? client->local.counters->client_count : 1;
    struct stat about;
    if (fstat(mapping->descriptor, &about) == 0)
        mapping->most_copied_pages =
            (size_t)((uint64_t)about.st_blocks * 512 / mapping->page_bytes / SHARE_TO_COPY /
                     MAX(sharers, 1));
    /* Under a large cap most of the span was never used, and need not be counted or scanned. */
    size_t used_pages = mapping->last_used_byte / mapping->page_bytes + 1;
    if (munmap(mapping->base + bytes_of(mapping, used_pages),
               bytes_of(mapping, mapping->page_count - used_pages)) == 0)
        mapping->page_count = used_pages;
    list_append(&client->old_mappings, &mapping->in_client);
    close_if_unused(client, mapping);
}

/* One mremap swaps a window while faults in other threads wait, so none finds a gap. */
static bool move_window(client_mapping *mapping) {
    size_t offset = bytes_of(mapping, mapping->moved_pages);
    size_t size_bytes = bytes_of(mapping, mapping->copied_pages) - offset;
    if (mprotect(mapping->copy + offset, size_bytes, PROT_READ) != 0 ||
        mremap(mapping->copy + offset, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               mapping->base + offset) == MAP_FAILED)
        return false;
    mapping->moved_pages = mapping->copied_pages;
    return true;
}

static bool copy_step(client_mapping *mapping) {
    size_t window_pages = MAX(mapping->page_count / MOST_WINDOWS + 1, LEAST_WINDOW_PAGES);
    size_t end = MIN(mapping->moved_pages + window_pages, mapping->page_count);
    if (mapping->copied_pages == end)
        return move_window(mapping);
    for (size_t done_bytes = 0; mapping->copied_pages < end && done_bytes < STEP_COPY_BYTES;) {
        size_t page = mapping->copied_pages++, offset = bytes_of(mapping, page);
        if (mapping->view_counts[page] == 0)
            continue;
        memcpy(mapping->copy + offset, mapping->base + offset, mapping->page_bytes);
        done_bytes += mapping->page_bytes;
    }
    return true;
}

static bool start_copy(client_mapping *mapping) {
    size_t size_bytes = bytes_of(mapping, mapping->page_count);
    mapping->copy = map_sparse(size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    /* A huge page around each scattered copy would undo the saving. */
    if (mapping->copy)
        madvise(mapping->copy, size_bytes, MADV_NOHUGEPAGE);
    return mapping->copy != NULL;
}

static bool has_work(const client_mapping *mapping) {
    return !mapping->stuck && mapping->descriptor >= 0 &&
           (!list_empty(&mapping->uncounted) ||
            mapping->needed_pages <= mapping->most_copied_pages);
}

static bool step(client_mapping *mapping) {
    if (!mapping->view_counts) {
        mapping->view_counts = calloc(mapping->page_count, sizeof *mapping->view_counts);
        return mapping->view_counts != NULL;
    }
    if (!list_empty(&mapping->uncounted)) {
        count_step(mapping);
        return true;
    }
    return mapping->copy ? copy_step(mapping) : start_copy(mapping);
}

void client_mappings_compact(assetd_client *client, uint64_t deadline_ns) {
    LIST_EACH (at, &client->old_mappings) {
        client_mapping *mapping = CONTAINER_OF(at, client_mapping, in_client);
        while (has_work(mapping)) {
            mapping->stuck = !step(mapping);
            if (mapping->moved_pages == mapping->page_count) {
                client_discard(client, mapping->descriptor);
                mapping->descriptor = -1;
            }
            if (deadline_passed(deadline_ns))
                return;
        }
    }
    client->old_mappings_busy = false;
}
