#include "load/cache_writer.h"

#include "base/array.h"
#include "files/origin.h"
#include "recipes/helper_process.h"
#include "recipes/results.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long an ending daemon writes on. A game waits for its private daemon, for three seconds. */
#define LAST_WRITES_NS (2 * NS_PER_S)
#define HURRIED_WRITES_NS (250 * NS_PER_MS)

/* Shorter steps are not worth a look at the budget. */
#define STEP_NS (100 * NS_PER_US)

/* The largest result that is copied, and the heap for all of them. */
enum { COPY_BYTES = 512 << 10, ALL_COPIES_BYTES = 32 << 20, CGROUP_SHARE = 32 };

/* The longest step in which a file system counts its times. */
enum { COARSE_TIME_S = 2 };

typedef struct unwritten {
    uint64_t serial, offset; /* of its blob */
    char *copy;              /* of its bytes, or NULL */
    bool is_lost;            /* it has none, and its blob was evicted */
    time_t began_s;          /* its load, since 1970 */
    list in_queue;
    blob_source source;
    char path[];
} unwritten;

static struct {
    workers *workers;
    const arena *arena;
    pthread_t thread;
    bool has_thread;
    uint64_t charged_ns, paced_ns; /* the thread's alone: its CPU clock, and the time then */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t added;
    list queue;
    table by_serial; /* those in the queue, and the current one */
    uint64_t copied_bytes, most_copied_bytes;
    const unwritten *current;
    uint64_t end_ns; /* once it is closing, or else 0 */
    cache_figures figures;
} writer = {.lock = PTHREAD_MUTEX_INITIALIZER,
            .added = PTHREAD_COND_INITIALIZER,
            .queue = {&writer.queue, &writer.queue}};

/* If this is true after a read of the arena, the bytes were the blob's. */
static bool is_wanted(void) {
    pthread_mutex_lock(&writer.lock);
    bool wanted =
        !writer.current->is_lost && (!writer.end_ns || stopwatch_now_ns() < writer.end_ns);
    pthread_mutex_unlock(&writer.lock);
    return wanted;
}

/* Waking only to wait is not charged, or a tiny budget could never pay. */
static bool pace(bool has_lock) {
    if (stopwatch_now_ns() < writer.paced_ns + STEP_NS)
        return is_wanted();
    uint64_t used_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID) - writer.charged_ns;
    while (!workers_take_leftover(writer.workers, used_ns, has_lock) && is_wanted())
        used_ns = 0;
    writer.charged_ns = stopwatch_read(CLOCK_THREAD_CPUTIME_ID);
    writer.paced_ns = stopwatch_now_ns();
    return is_wanted();
}

/* Where times are coarse, the source may have changed unseen since it was decoded. */
static bool describe_source(const unwritten *item, result_header *header, char *room) {
    const entry *entry = &item->source.entry;
    header->seen = result_seen_key(entry);
    if (!header->seen.file_version && llabs(item->began_s - entry->modified_s) <= COARSE_TIME_S)
        return false;
    hasher *hasher = NULL;
    reader *spare = NULL;
    reader_result result = READER_MORE;
    error error;
    while (result == READER_MORE && pace(false)) {
        portion portion = {
            .room = room, .room_bytes = LZ4_BLOCK_BYTES, .may_block = true, .spare = &spare};
        result = hasher_slice(&hasher, entry, &portion, &header->content, &error);
    }
    hasher_leave(&hasher);
    reader_destroy(spare);
    helper_program_learn_version();
    return result == READER_DONE && (header->decoder = helper_program_version()) != 0;
}

static bool append(int file, const void *bytes, size_t size_bytes, error *error) {
    for (ssize_t done; size_bytes > 0; size_bytes -= (size_t)done) {
        if ((done = write(file, bytes, size_bytes)) < 0)
            return disk_cache_fail(error);
        bytes = (const char *)bytes + done;
    }
    return true;
}

/* It reads the arena's file, since reading a freed page through the mapping would commit it. */
static bool write_blocks(int file, const unwritten *item, uint32_t crc, char *room, error *error) {
    struct {
        block_head head;
        char bytes[MOST_STORED_BLOCK_BYTES];
    } stored;
    uint64_t whole_bytes = item->source.info.size_bytes;
    for (uint64_t at = 0; at < whole_bytes; at += LZ4_BLOCK_BYTES) {
        size_t size_bytes = (size_t)MIN(whole_bytes - at, LZ4_BLOCK_BYTES);
        if (item->copy)
            memcpy(room, item->copy + at, size_bytes);
        else if (read_fully_at(writer.arena->file, room, size_bytes, item->offset + at) !=
                 (ssize_t)size_bytes)
            return false;
        if (!pace(false))
            return false;
        uint32_t stored_bytes = (uint32_t)LZ4_compress_default(room, stored.bytes, (int)size_bytes,
                                                               sizeof stored.bytes);
        crc = crc32_gzip_refl(crc, (const uint8_t *)stored.bytes, stored_bytes);
        stored.head = (block_head){stored_bytes, crc};
        if (!append(file, &stored, sizeof stored.head + stored_bytes, error))
            return false;
    }
    return append(file, &(block_head){0}, sizeof(block_head), error);
}

static bool write_result(const unwritten *item, error *error) {
    char room[LZ4_BLOCK_BYTES];
    const blob_source *source = &item->source;
    uint64_t size_bytes = source->info.size_bytes, blocks = size_bytes / LZ4_BLOCK_BYTES + 2;
    result_header header = {.name = result_name(source),
                            .shape = source->info.shape,
                            .size_bytes = size_bytes,
                            .format = RESULT_FORMAT};
    cache_draft draft = {
        .pace = pace,
        .most_bytes = sizeof header + size_bytes +
                      blocks * (sizeof(block_head) + MOST_STORED_BLOCK_BYTES - LZ4_BLOCK_BYTES)};
    if (!pace(false) || !disk_cache_begin(&draft, error))
        return false;
    bool is_described = source->recipe.form == FORM_DERIVED || describe_source(item, &header, room);
    header.crc = result_header_crc(&header);
    bool is_whole = is_described && append(draft.file, &header, sizeof header, error) &&
                    write_blocks(draft.file, item, header.crc, room, error);
    return disk_cache_end(&draft, header.name,
                          is_whole ? (uint64_t)lseek(draft.file, 0, SEEK_CUR) : 0, error);
}

static uint64_t copy_heap_bytes(const unwritten *item) {
    return sizeof *item + strlen(item->path) + item->source.info.size_bytes;
}

static void destroy(unwritten *item) {
    table_remove(&writer.by_serial, hash_number(item->serial), item);
    list_remove(&item->in_queue);
    writer.copied_bytes -= item->copy ? copy_heap_bytes(item) : 0;
    free(item->copy);
    origin_release(item->source.entry.origin);
    free(item);
}

static void write_first(void) {
    unwritten *item = CONTAINER_OF(list_take(&writer.queue), unwritten, in_queue);
    error error = {0};
    writer.current = item;
    pthread_mutex_unlock(&writer.lock);
    bool is_written = write_result(item, &error);
    pthread_mutex_lock(&writer.lock);
    writer.current = NULL;
    destroy(item);
    writer.figures.writes += is_written;
    writer.figures.dropped += !is_written;
    if (is_written || error.status)
        writer.figures.failure = error;
}

static void *run(void *unused) {
    pthread_mutex_lock(&writer.lock);
    while (!writer.end_ns || !list_empty(&writer.queue)) {
        if (list_empty(&writer.queue))
            pthread_cond_wait(&writer.added, &writer.lock);
        else
            write_first();
    }
    pthread_mutex_unlock(&writer.lock);
    return unused;
}

void cache_writer_open(workers *workers, const arena *arena, uint64_t cgroup_bytes) {
    writer.workers = workers;
    writer.arena = arena;
    writer.most_copied_bytes = MIN(ALL_COPIES_BYTES, cgroup_bytes / CGROUP_SHARE);
}

static bool provide_thread(void) {
    if (!writer.has_thread && pthread_create(&writer.thread, NULL, run, NULL) == 0) {
        writer.has_thread = true;
        pthread_setname_np(writer.thread, "assetd-cache");
    }
    return writer.has_thread;
}

/* Under a full cap, a blob is evicted as soon as its game lets go. A small result that is no larger
 * than its source, as a far texture is, cost much for each byte, so it is worth a copy. */
static void copy_if_dear(unwritten *item) {
    uint64_t size_bytes = item->source.info.size_bytes;
    if (size_bytes > MIN(item->source.entry.size_bytes, COPY_BYTES) ||
        writer.copied_bytes + copy_heap_bytes(item) > writer.most_copied_bytes ||
        !(item->copy = malloc((size_t)size_bytes + 1)))
        return;
    memcpy(item->copy, writer.arena->base + item->offset, (size_t)size_bytes);
    writer.copied_bytes += copy_heap_bytes(item);
}

/* Derived data goes first, since a game would have to make it again. It needs no origin. */
void cache_writer_add(const load *load) {
    const blob_source *source = load->source;
    bool is_derived = source->recipe.form == FORM_DERIVED;
    size_t path_bytes = strlen(source->entry.path) + 1;
    unwritten *made = provide_thread() ? malloc(sizeof *made + path_bytes) : NULL;
    if (!made)
        return;
    uint64_t age_ns = stopwatch_now_ns() - load->job.arrived_ns;
    *made = (unwritten){.serial = load->job.blob->serial,
                        .offset = load->job.target.offset,
                        .began_s = time(NULL) - (time_t)(age_ns / NS_PER_S),
                        .source = *source};
    if (is_derived)
        made->source.entry.origin = NULL;
    entry_keep(&made->source.entry, made->path);
    pthread_mutex_lock(&writer.lock);
    copy_if_dear(made);
    if (table_add(&writer.by_serial, hash_number(made->serial), made))
        list_append(is_derived ? writer.queue.next : &writer.queue, &made->in_queue);
    else
        destroy(made);
    pthread_mutex_unlock(&writer.lock);
    pthread_cond_signal(&writer.added);
}

void cache_writer_forget(const blob *blob) {
    pthread_mutex_lock(&writer.lock);
    unwritten *item = table_find(&writer.by_serial, hash_number(blob->serial), NULL, NULL);
    if (item && (item->is_lost = !item->copy) && item != writer.current) {
        writer.figures.dropped++;
        destroy(item);
    }
    pthread_mutex_unlock(&writer.lock);
}

void cache_writer_close(bool games_wait) {
    pthread_mutex_lock(&writer.lock);
    writer.end_ns = stopwatch_now_ns() + (games_wait ? HURRIED_WRITES_NS : LAST_WRITES_NS);
    pthread_mutex_unlock(&writer.lock);
    pthread_cond_signal(&writer.added);
    if (writer.has_thread)
        pthread_join(writer.thread, NULL);
    table_free(&writer.by_serial);
}

cache_figures cache_writer_read(void) {
    pthread_mutex_lock(&writer.lock);
    cache_figures figures = writer.figures;
    figures.unwritten = writer.by_serial.count;
    pthread_mutex_unlock(&writer.lock);
    return figures;
}
