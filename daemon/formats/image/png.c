/* PNG: the chunks before the data, then the rows by one of two methods, then the chunks after. */
#include "formats/image/png_chunks.h"

#include <stdlib.h>
#include <string.h>

enum { DEFLATE_MOST_RATIO = 1032 };

typedef struct png {
    media_task *task;
    png_chunks chunks;
    void *rows; /* the method's state */
    bool rows_done;
} png;

static const png_method *method_for(const png_chunks *chunks) {
    return chunks->interlaced || chunks->depth > 8 ? &png_by_libpng : &png_tuned;
}

/* The rest of the signature shows damage, and gets an error of its own. */
static bool matches(const uint8_t *head) {
    return memcmp(head, PNG_SIGNATURE, 4) == 0;
}

static bool probe(media_input *input, media_info *info, error *error) {
    png_chunks chunks;
    if (!png_chunks_start(&chunks, input, error))
        return false;
    uint64_t most_bits = input->size_bytes * DEFLATE_MOST_RATIO * 8;
    info->heap_bytes = sizeof(png);
    return image_set_size(info, chunks.width, chunks.height,
                          most_bits / chunks.channels / chunks.depth, error) &&
           method_for(&chunks)->probe(&chunks, info, error);
}

static void *open_png(media_task *task, error *error) {
    png *made = calloc(1, sizeof *made);
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    made->task = task;
    if (png_chunks_start(&made->chunks, task->input, error) &&
        image_check_size(task, made->chunks.width, made->chunks.height, error))
        return made;
    free(made);
    return NULL;
}

static bool find_data(png *png, error *error) {
    png_chunks *chunks = &png->chunks;
    size_t got_bytes;
    if (!png_chunks_read(chunks, NULL, 0, &got_bytes, error))
        return false;
    if (!chunks->data_begun)
        return !chunks->ended || fail_png_data_short(error);
    png->rows = method_for(chunks)->open(chunks, png->task, error);
    return png->rows != NULL;
}

static media_result step(void *decoder, error *error) {
    png *png = decoder;
    if (!png->rows && !find_data(png, error))
        return MEDIA_FAILED;
    if (!png->rows)
        return MEDIA_MORE;
    if (!png->rows_done) {
        media_result result = method_for(&png->chunks)->step(png->rows, error);
        if (result != MEDIA_DONE)
            return result;
        png->rows_done = true;
    }
    size_t got_bytes;
    if (!png_chunks_read(&png->chunks, NULL, MEDIA_STEP_BYTES, &got_bytes, error))
        return MEDIA_FAILED;
    return png->chunks.ended ? MEDIA_DONE : MEDIA_MORE;
}

static void close_png(void *decoder) {
    png *png = decoder;
    if (png->rows)
        method_for(&png->chunks)->close(png->rows);
    free(png);
}

const media_format png_format = {"PNG", MEDIA_IMAGE, matches, probe, open_png, step, close_png};
