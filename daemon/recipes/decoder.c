/* Makes pixels or samples, or learns their size, by a task in a helper. A slice feeds the task,
 * runs it, or hands out what it has made. A stream's task is kept from one range to the next. */
#include "base/array.h"
#include "base/list.h"
#include "files/origin.h"
#include "recipes/feed.h"
#include "recipes/helpers.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_KEPT_STREAMS = 1024,
    NEAR_BYTES = 128 << 10,  /* decoding this far costs no more than a seek */
    MOST_PASSES = 64,        /* over its file, after which a task counts as hung */
    LEAST_READ_BYTES = 4096, /* that a read counts for in those */
    EXTRA_STEP_MIB = 128
};

typedef enum decoder_stage { FEEDING, RUNNING, HANDING_OUT, CHECKING, ENDED } decoder_stage;

typedef struct decoder {
    maker maker;
    blob_source source;
    blob_source *measured; /* gets the size, if that is the goal */
    decoder_stage stage;
    slot *slot;
    bool has_run;
    assetd_status first_fault; /* after which it has one more try */
    feed feed;
    order order;
    report report;
    uint64_t read_bytes;
    char warning[256];
    /* Of the range: how much has been handed out, and where the slot's output begins. A task that
     * had to start again is behind for a while. */
    uint64_t handed_bytes, output_at;
    uint64_t kept_ns;
    list in_kept;
    char path[];
} decoder;

static struct {
    pthread_mutex_t lock;
    list decoders; /* oldest first */
    size_t count;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER, .decoders = {&kept.decoders, &kept.decoders}};

static reader_result fail_in_place(const decoder *self, error *error) {
    entry_place_error(&self->source.entry, error);
    return READER_FAILED;
}

static void drop_slot(decoder *self) {
    if (self->slot)
        slot_release(self->slot);
    self->slot = NULL;
    self->has_run = false;
    self->output_at = self->read_bytes = 0;
    self->stage = FEEDING;
    feed_aim(&self->feed, 0);
}

static bool take_slot(decoder *self, const portion *portion, error *error) {
    const blob_source *source = &self->source;
    const origin *origin = source->entry.origin;
    if (!source_check_blame(source, error))
        return false;
    uint64_t image_mib = source->recipe.form == FORM_SOUND ? 0 : source->info.size_bytes >> 20;
    helper_key key = {
        .mount = origin->roots ? hash_number(origin->opened.st_dev) + origin->opened.st_ino : 0,
        .extra_mib = (uint32_t)(image_mib / EXTRA_STEP_MIB * 3 * EXTRA_STEP_MIB),
        .use = self->first_fault                 ? HELPER_ALONE
               : self->order.goal == GOAL_RANGES ? HELPER_STREAMS
               : portion->is_urgent              ? HELPER_URGENT
                                                 : HELPER_FILES};
    return (self->slot = slot_take(key, error)) != NULL;
}

/* The error has the fault. The first may be chance, or the doing of another task in that helper.
 * Memory depends on the recipe and on the machine, so a lack of it is never held against the file.
 */
static reader_result take_fault(decoder *self, error *error) {
    drop_slot(self);
    if (!self->first_fault) {
        self->first_fault = error->status;
        return READER_MORE;
    }
    if (self->first_fault == ASSETD_DAMAGED && error->status == ASSETD_DAMAGED) {
        error_set(error, error->status, "%s twice, and is not tried again until it changes",
                  error->text);
        source_blame(&self->source, error);
    }
    return fail_in_place(self, error);
}

static reader_result feed_task(decoder *self, portion *portion, error *error) {
    if (!self->slot && !take_slot(self, portion, error))
        return fail_in_place(self, error);
    feed *feed = &self->feed;
    reader_result result = feed_slice(feed, slot_memory_of(self->slot)->input, portion, error);
    self->read_bytes += MAX(portion->work_bytes, LEAST_READ_BYTES);
    if (result != READER_FAILED &&
        self->read_bytes / MOST_PASSES > self->order.file_bytes + SLOT_INPUT_BYTES) {
        slot_condemn(self->slot);
        error_set(error, ASSETD_DAMAGED, "hung its decoder");
        return take_fault(self, error);
    }
    if (result == READER_BLOCKED && !self->has_run && feed->position == 0 && !feed->range_reader)
        drop_slot(self);
    if (result != READER_DONE)
        return result;
    self->order.input_offset = feed->offset;
    self->order.input_bytes = feed->size_bytes;
    slot_note_progress(self->slot);
    self->stage = self->stage == CHECKING ? ENDED : RUNNING;
    return READER_MORE;
}

static const char *text_of(const decoder *self, char copy[SLOT_TEXT_BYTES]) {
    memcpy(copy, slot_memory_of(self->slot)->text, SLOT_TEXT_BYTES - 1);
    copy[SLOT_TEXT_BYTES - 1] = '\0';
    return copy;
}

static bool is_true(const decoder *self) {
    const report *report = &self->report;
    const blob_info *info = &self->source.info;
    if (report->kind == REPORT_FAILED)
        return report->status == ASSETD_DAMAGED || report->status == ASSETD_UNSUPPORTED ||
               report->status == ASSETD_LIMIT || report->status == ASSETD_NO_MEMORY ||
               report->status == ASSETD_IO;
    if (report->kind == REPORT_HUNGRY)
        return report->input_offset < self->order.file_bytes;
    if (self->measured)
        return report->kind == REPORT_DONE &&
               shape_is_possible(self->source.recipe, report->shape, report->whole_bytes);
    uint64_t made_bytes = self->output_at + report->output_bytes;
    if (report->output_bytes > MEDIA_OUTPUT_BYTES || made_bytes > self->order.range_bytes ||
        memcmp(&report->shape, &info->shape, sizeof info->shape) != 0)
        return false;
    if (report->kind != REPORT_DONE)
        return report->kind == REPORT_OUTPUT && report->output_bytes > 0;
    if (report->whole_bytes == SIZE_UNKNOWN || report->whole_bytes == info->size_bytes)
        return made_bytes == self->order.range_bytes;
    return !info->is_exact &&
           shape_is_possible(self->source.recipe, info->shape, report->whole_bytes);
}

static reader_result take_report(decoder *self, error *error) {
    const report *report = &self->report;
    char text[SLOT_TEXT_BYTES];
    bool is_false = !is_true(self);
    if (is_false || (report->kind == REPORT_FAILED && report->status == ASSETD_NO_MEMORY)) {
        slot_condemn(self->slot);
        if (is_false)
            error_set(error, ASSETD_DAMAGED, "made its decoder give a wrong size");
        else
            error_set(error, ASSETD_LIMIT, "took more than %d MiB in its decoder", HELPER_MIB);
        return take_fault(self, error);
    }
    if (report->kind == REPORT_FAILED) {
        error_set(error, (assetd_status)report->status, "%s", text_of(self, text));
        return fail_in_place(self, error);
    }
    if (report->kind == REPORT_HUNGRY) {
        feed_aim(&self->feed, report->input_offset);
        self->stage = FEEDING;
    } else {
        slot_note_progress(self->slot);
        self->stage = self->measured ? ENDED : HANDING_OUT;
    }
    return READER_MORE;
}

static reader_result run_task(decoder *self, portion *portion, error *error) {
    self->has_run = true;
    uint64_t start_ns = stopwatch_now_ns();
    slot_result result = slot_run(self->slot, &self->order, portion->until_ns, &self->report,
                                  &portion->helper_ns, error);
    portion->work_bytes = (size_t)((stopwatch_now_ns() - start_ns) / DECODE_NS_A_BYTE);
    /* A helper can be killed as it starts, so that too gets a second try. */
    if (result == SLOT_FAILED && !self->first_fault) {
        self->first_fault = error->status;
        result = SLOT_LOST;
    }
    if (result == SLOT_REPORTED && self->report.kind == REPORT_OUTPUT && portion->may_run_ahead)
        slot_run_ahead(self->slot, &self->order);
    if (result == SLOT_LOST)
        drop_slot(self);
    return result == SLOT_REPORTED ? take_report(self, error)
           : result == SLOT_BLAMED ? take_fault(self, error)
           : result == SLOT_FAILED ? fail_in_place(self, error)
                                   : READER_MORE;
}

static uint64_t unhanded_bytes(const decoder *self) {
    uint64_t end = self->output_at + self->report.output_bytes;
    return end - MIN(end, self->handed_bytes);
}

static reader_result hand_out(decoder *self, portion *portion) {
    portion->made_bytes = (size_t)MIN(unhanded_bytes(self), portion->room_bytes);
    portion->work_bytes = portion->made_bytes;
    if (portion->made_bytes > 0)
        portion->bytes =
            (const char *)slot_memory_of(self->slot)->outputs[self->report.output % 2] +
            (self->handed_bytes - self->output_at);
    self->handed_bytes += portion->made_bytes;
    if (unhanded_bytes(self) > 0)
        return READER_MORE;
    self->output_at += self->report.output_bytes;
    self->stage = self->report.kind != REPORT_DONE ? RUNNING
                  : feed_lacks_check(&self->feed)  ? CHECKING
                                                   : ENDED;
    if (self->stage == CHECKING)
        feed_aim(&self->feed, self->order.file_bytes);
    return READER_MORE;
}

static void finish(decoder *self, portion *portion) {
    const report *report = &self->report;
    blob_source *source = &self->source;
    memcpy(self->warning, slot_memory_of(self->slot)->text, sizeof self->warning - 1);
    portion->warning = self->warning[0] ? self->warning : NULL;
    portion->is_fresh = true;
    self->first_fault = ASSETD_OK;
    reader_leave(&self->feed.reader, portion->spare);
    if (self->measured) {
        source_learn(self->measured, report->shape, report->whole_bytes,
                     source->recipe.form != FORM_SOUND);
    } else if (report->whole_bytes != SIZE_UNKNOWN && !source->info.is_exact) {
        portion->is_resized = report->whole_bytes != source->info.size_bytes;
        source_learn(source, report->shape, report->whole_bytes, true);
    }
}

static void plan(decoder *self) {
    maker *maker = &self->maker;
    maker->has_begun = self->slot != NULL;
    maker->next_makes_nothing = self->stage != HANDING_OUT;
    maker->next_work = self->stage == RUNNING       ? WORK_DECODE
                       : self->stage == HANDING_OUT ? WORK_COPY
                                                    : work_of_reading(&self->source.entry);
    maker->next_bytes = self->stage == RUNNING       ? DECODE_SLICE_BYTES
                        : self->stage == HANDING_OUT ? MAX(unhanded_bytes(self), 1)
                                                     : feed_next_bytes(&self->feed);
}

static reader_result do_slice(maker *maker, portion *portion, error *error) {
    decoder *self = CONTAINER_OF(maker, decoder, maker);
    reader_result result = self->stage == RUNNING       ? run_task(self, portion, error)
                           : self->stage == HANDING_OUT ? hand_out(self, portion)
                                                        : feed_task(self, portion, error);
    plan(self);
    if (result != READER_MORE || self->stage != ENDED)
        return result;
    finish(self, portion);
    return READER_DONE;
}

static void fetch(maker *maker) {
    feed_fetch(&CONTAINER_OF(maker, decoder, maker)->feed);
}

static void destroy(decoder *self) {
    if (self->slot)
        slot_release(self->slot);
    feed_close(&self->feed);
    origin_release(self->source.entry.origin);
    free(self);
}

/* Returns NULL unless the oldest was kept before that time, or there are too many. */
static decoder *take_oldest(uint64_t before_ns) {
    pthread_mutex_lock(&kept.lock);
    decoder *oldest = kept.count ? CONTAINER_OF(kept.decoders.next, decoder, in_kept) : NULL;
    bool goes = oldest && (oldest->kept_ns < before_ns || kept.count > MOST_KEPT_STREAMS);
    if (goes)
        list_remove(&oldest->in_kept);
    kept.count -= goes;
    pthread_mutex_unlock(&kept.lock);
    return goes ? oldest : NULL;
}

void decoders_expire(uint64_t before_ns) {
    for (decoder *oldest; (oldest = take_oldest(before_ns));)
        destroy(oldest);
}

static void end(maker *maker) {
    decoder *self = CONTAINER_OF(maker, decoder, maker);
    if (self->stage != ENDED || self->order.goal != GOAL_RANGES) {
        destroy(self);
        return;
    }
    self->kept_ns = stopwatch_now_ns();
    pthread_mutex_lock(&kept.lock);
    list_append(&kept.decoders, &self->in_kept);
    kept.count++;
    pthread_mutex_unlock(&kept.lock);
    decoders_expire(0);
}

/* 0 is a decoder in the middle of the sound, which another stream is likely to come back for. The
 * path counts, because it goes into errors and opens a loose file. */
static int fitness(const decoder *idle, const blob_source *source) {
    const entry *own = &idle->source.entry, *entry = &source->entry;
    if (own->version != entry->version || own->origin != entry->origin ||
        own->file_version != entry->file_version || own->offset != entry->offset ||
        idle->source.recipe.packed != source->recipe.packed || strcmp(own->path, entry->path) != 0)
        return 0;
    uint64_t position = idle->order.range_offset + idle->order.range_bytes;
    uint64_t ahead_bytes = source_offset_bytes(source) - position;
    bool is_at_end = idle->order.finds_end || idle->report.whole_bytes != SIZE_UNKNOWN;
    return is_at_end ? 1 : ahead_bytes == 0 ? 3 : ahead_bytes <= NEAR_BYTES ? 2 : 0;
}

/* Of equals it takes the newest, so that the others expire. */
static decoder *take_kept(const blob_source *source) {
    decoder *best = NULL;
    int best_fitness = 0;
    pthread_mutex_lock(&kept.lock);
    for (list *at = kept.decoders.prev; at != &kept.decoders && best_fitness < 3; at = at->prev) {
        int each_fitness = fitness(CONTAINER_OF(at, decoder, in_kept), source);
        best = each_fitness > best_fitness ? CONTAINER_OF(at, decoder, in_kept) : best;
        best_fitness = MAX(best_fitness, each_fitness);
    }
    if (best)
        list_remove(&best->in_kept);
    kept.count -= best != NULL;
    pthread_mutex_unlock(&kept.lock);
    return best;
}

static decoder *create(const blob_source *source, task_goal goal) {
    static const maker_kind kind = {do_slice, fetch, end, NULL};
    size_t path_bytes = strlen(source->entry.path) + 1;
    decoder *made = malloc(sizeof *made + path_bytes);
    if (!made)
        return NULL;
    *made = (decoder){
        .maker.kind = &kind,
        .source = *source,
        .feed = {.entry = &made->source.entry, .goal = goal},
        .order = {.goal = goal, .recipe = source->recipe, .file_bytes = source->entry.size_bytes}};
    entry_keep(&made->source.entry, made->path);
    feed_aim(&made->feed, 0);
    return made;
}

maker *measurer_create(blob_source *source) {
    decoder *made = create(source, GOAL_SIZE);
    if (!made)
        return NULL;
    made->measured = source;
    plan(made);
    return &made->maker;
}

maker *decoder_create(const blob_source *source) {
    decoder *made = source->range.is_set ? take_kept(source) : NULL;
    if (made)
        made->stage = RUNNING;
    else if (!(made = create(source, source->range.is_set ? GOAL_RANGES : GOAL_WHOLE)))
        return NULL;
    order *order = &made->order;
    made->source.info = source->info;
    order->range_offset = source_offset_bytes(source);
    order->range_bytes = source_size_bytes(source);
    order->finds_end = order->range_offset + order->range_bytes == source->info.size_bytes;
    made->handed_bytes = made->output_at = made->read_bytes = 0;
    plan(made);
    return &made->maker;
}
