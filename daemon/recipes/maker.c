#include "recipes/maker.h"

#include "files/stored_pixels.h"
#include "recipes/helpers.h"
#include "recipes/results.h"

#include <stdlib.h>
#include <string.h>

#define KEEP_STREAMS_NS (30 * NS_PER_S)
#define UNBUDGETED_GRANT_NS (20 * NS_PER_MS)

work_kind work_of_reading(const entry *entry) {
    return entry->codec == CODEC_DEFLATE ? WORK_INFLATE
           : entry->codec == CODEC_ZSTD  ? WORK_ZSTD
                                         : WORK_COPY;
}

maker *maker_create(const blob_source *source) {
    if (source->recipe.form == FORM_BYTES || source_is_published(source))
        return file_maker_create(source, &source->entry);
    if (source->recipe.form == FORM_DERIVED)
        return result_reader_create(source, NULL);
    if (source->info.is_container)
        return container_maker_create(source, NULL);
    entry pixels;
    pixels_key key = {source->info.file_crc64, source->entry.crc};
    bool is_stored = source->recipe.form == FORM_IMAGE &&
                     stored_pixels_find(&source->entry, key, &pixels) &&
                     pixels.size_bytes == source->info.size_bytes;
    return is_stored                         ? file_maker_create(source, &pixels)
           : result_is_worth_keeping(source) ? result_reader_create(source, NULL)
                                             : decoder_create(source);
}

reader_result maker_slice(maker **own, portion *portion, error *error) {
    reader_result result = (*own)->kind->slice(*own, portion, error);
    if (result != READER_FAILED || !(*own)->kind->instead)
        return result;
    maker *next = (*own)->kind->instead(*own);
    if (!next) {
        fail_no_memory(error);
        return READER_FAILED;
    }
    maker_end(*own);
    *own = next;
    portion->made_bytes = 0;
    portion->starts_over = true;
    return READER_MORE;
}

void maker_end(maker *maker) {
    if (maker)
        maker->kind->end(maker);
}

reader *reader_take(reader **spare, const entry *entry, error *error) {
    reader *taken = *spare ? *spare : reader_create();
    *spare = NULL;
    if (taken)
        reader_start(taken, entry);
    else
        fail_no_memory(error);
    return taken;
}

void reader_leave(reader **own, reader **spare) {
    if (!*own)
        return;
    reader_stop(*own);
    reader_destroy(*spare);
    *spare = *own;
    *own = NULL;
}

void makers_tidy(void) {
    uint64_t now_ns = stopwatch_now_ns();
    decoders_expire(now_ns > KEEP_STREAMS_NS ? now_ns - KEEP_STREAMS_NS : 0);
    helpers_tidy();
}

void makers_close(void) {
    decoders_expire(NEVER_NS);
    helpers_close();
}

static bool run_to_end(maker *maker, piece_taker *take, void *user, bool *is_resized,
                       error *warning, error *error) {
    char *room = maker ? malloc(SLICE_BYTES) : NULL;
    reader *spare = NULL;
    reader_result result = room || fail_no_memory(error) ? READER_MORE : READER_FAILED;
    while (result == READER_MORE) {
        portion portion = {.room = room,
                           .room_bytes = SLICE_BYTES,
                           .until_ns = stopwatch_now_ns() + UNBUDGETED_GRANT_NS,
                           .may_block = true,
                           .may_run_ahead = true,
                           .spare = &spare};
        result = maker_slice(&maker, &portion, error);
        if (take && portion.made_bytes > 0 && result != READER_FAILED)
            take(user, portion.bytes, portion.made_bytes);
        if (take && (portion.starts_over || portion.is_resized))
            take(user, NULL, 0);
        *is_resized = portion.is_resized;
        if (warning && portion.warning)
            error_set(warning, ASSETD_DAMAGED, "%s", portion.warning);
    }
    maker_end(maker);
    reader_destroy(spare);
    free(room);
    return result == READER_DONE;
}

static bool fail_with_cause(const entry *entry, error *error) {
    struct error place = {0};
    entry_place_error(entry, &place);
    if (strncmp(error->text, place.text, strlen(place.text)) == 0)
        error_set(error, error->status, "%s", error->text + strlen(place.text));
    helpers_tidy();
    return false;
}

bool make_now(blob_source *source, piece_taker *take, void *user, error *warning, error *error) {
    const blob_source *_Atomic current;
    bool is_resized = false;
    if (!source_recall(source) &&
        !run_to_end(sizer_create(source, 1, &current), NULL, NULL, &is_resized, NULL, error))
        return fail_with_cause(&source->entry, error);
    for (bool again = take != NULL; again; again = is_resized) {
        source_recall(source);
        if (!run_to_end(maker_create(source), take, user, &is_resized, warning, error))
            return fail_with_cause(&source->entry, error);
    }
    return true;
}
