/* The model of the arena: which pages the system has supplied, and whose bytes lie where. It learns
 * only from grants, writes and punches, as the real memory would. */
#include "sim/sim.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t end_of(const copy *copy) {
    return copy->offset + copy->size_bytes + 1;
}

static bool in_use(const copy *copy) {
    return copy->loading || copy->readers > 0;
}

/* A copy that nobody uses is simply lost, and it is a fault to hand it out later. */
static void overwrite(sim *sim, uint64_t offset, uint64_t end, const char *how) {
    LIST_EACH (link, &sim->copies) {
        copy *each = CONTAINER_OF(link, copy, in_memory);
        if (each->offset >= end || end_of(each) <= offset)
            continue;
        EXPECT(each->readers == 0, "leased bytes of %s are %s", each->member.file->path, how);
        EXPECT(!each->loading, "the place of %s is %s during its load", each->member.file->path,
               how);
        list_remove(link);
        free(each);
    }
}

copy *memory_place(sim *sim, const load *load) {
    copy *made = sim_allocate(sizeof *made);
    *made = (copy){.member = load->member,
                   .offset = load->job.target.offset,
                   .size_bytes = member_bytes(&load->member),
                   .loading = true};
    EXPECT(made->offset % 64 == 0 && made->size_bytes == load->job.target.size_bytes &&
               end_of(made) <= ALLOCATOR_SPAN_FACTOR * sim->setup.cap_bytes,
           "%s has a place that is misaligned, of the wrong size, or outside",
           load->member.file->path);
    overwrite(sim, made->offset, end_of(made), "reused");
    list_append(&sim->copies, &made->in_memory);
    return made;
}

void memory_write(sim *sim, copy *copy, uint64_t size_bytes, bool last) {
    uint64_t page_bytes = sim->setup.page_bytes, offset = copy->offset + copy->written_bytes;
    uint64_t end = offset + size_bytes + last;
    copy->written_bytes += size_bytes + last;
    for (uint64_t page = offset / page_bytes; offset < end && page * page_bytes < end; page++) {
        sim->committed_bytes += sim->pages[page] ? 0 : page_bytes;
        sim->pages[page] = true;
    }
    EXPECT(sim->committed_bytes <= sim->setup.cap_bytes, "%" PRIu64 " bytes are past the cap",
           sim->committed_bytes);
}

void memory_end_load(copy *copy) {
    copy->loading = false;
}

void memory_punch(sim *sim, range range) {
    uint64_t page_bytes = sim->setup.page_bytes, end = range.offset + range.size_bytes;
    EXPECT(range.offset % page_bytes == 0 && end % page_bytes == 0, "a punch splits a page");
    overwrite(sim, range.offset, end, "punched");
    for (uint64_t page = range.offset / page_bytes; page < end / page_bytes; page++) {
        sim->committed_bytes -= sim->pages[page] ? page_bytes : 0;
        sim->pages[page] = false;
    }
}

copy *memory_read(sim *sim, uint64_t offset) {
    LIST_EACH (link, &sim->copies) {
        copy *each = CONTAINER_OF(link, copy, in_memory);
        if (each->offset != offset)
            continue;
        EXPECT(!each->loading && each->written_bytes == each->size_bytes + 1,
               "%s is handed out before it is whole", each->member.file->path);
        each->readers++;
        return each;
    }
    sim_fail("a client is handed bytes that were overwritten or punched");
}

bool memory_differs(sim *sim, const load *load) {
    copy *original = memory_read(sim, load->job.target.offset);
    original->readers--;
    return bytes_id(&original->member) != bytes_id(&load->member);
}

/* Where checksums collide, the store may stop looking for twins. */
void memory_expect_shared(const sim *sim) {
    LIST_EACH (outer, &sim->copies) {
        const copy *a = CONTAINER_OF(outer, copy, in_memory);
        if (!a->readers || !a->member.file->kin || sim->setup.collision_odds)
            continue;
        LIST_EACH (inner, &sim->copies) {
            const copy *b = CONTAINER_OF(inner, copy, in_memory);
            EXPECT(a == b || !b->readers || bytes_id(&a->member) != bytes_id(&b->member),
                   "the bytes of %s are held twice", a->member.file->path);
        }
    }
}

void memory_check(const sim *sim) {
    const allocator *allocator = &sim->store.allocator;
    uint64_t at = 0, free_extents = 0;
    LIST_EACH (link, &allocator->extents) {
        const extent *each = CONTAINER_OF(link, extent, by_address);
        EXPECT(each->offset == at && each->size_bytes > 0, "extents overlap or leave a gap");
        at += each->size_bytes;
        free_extents += each->state != EXTENT_USED;
    }
    EXPECT(at == ALLOCATOR_SPAN_FACTOR * sim->setup.cap_bytes &&
               free_extents == allocator->free_extents,
           "the extents do not add up");
    EXPECT(sim->committed_bytes <= allocator->committed_bytes &&
               MAX(allocator->committed_bytes, allocator->used_bytes) <= sim->setup.cap_bytes,
           "the books miss committed pages, or are past the cap");
}

static void expect_places_kept(const sim *sim) {
    size_t used = 0, kept = 0;
    LIST_EACH (link, &sim->copies)
        used += in_use(CONTAINER_OF(link, copy, in_memory));
    LIST_EACH (outer, &sim->store.allocator.extents) {
        const extent *place = CONTAINER_OF(outer, extent, by_address);
        if (place->state != EXTENT_USED)
            continue;
        LIST_EACH (link, &sim->copies) {
            const copy *each = CONTAINER_OF(link, copy, in_memory);
            kept += each->offset == place->offset && in_use(each) &&
                    end_of(each) <= place->offset + place->size_bytes;
        }
    }
    EXPECT(kept == used, "leased bytes, or a load's, lie in a place that is free");
}

/* Counts the pages again from the extents. Too slow for every step. */
void memory_audit(const sim *sim) {
    const allocator *allocator = &sim->store.allocator;
    uint64_t page_bytes = sim->setup.page_bytes, used = 0, written = 0, next_page = 0;
    LIST_EACH (link, &allocator->extents) {
        const extent *each = CONTAINER_OF(link, extent, by_address);
        if (each->state != EXTENT_USED)
            continue;
        next_page = MAX(next_page, each->offset / page_bytes);
        for (; next_page * page_bytes < each->offset + each->size_bytes; next_page++) {
            used += page_bytes;
            written += sim->pages[next_page] ? page_bytes : 0;
        }
    }
    uint64_t committed_in_use = allocator->committed_bytes - allocator->spare_bytes;
    EXPECT(used == allocator->used_bytes, "the books have the wrong claimed bytes");
    EXPECT(sim->committed_bytes - written <= allocator->spare_bytes &&
               written <= committed_in_use && committed_in_use <= used,
           "the books have the wrong spare bytes");
    expect_places_kept(sim);
}
