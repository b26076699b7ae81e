/* Images and sounds: what every format's decoder offers, and what it may rely on.
 *
 * A probe reads a file's header and says how large the decoded form is. It runs outside the budget,
 * on a thread that may wait. Later a decoder is opened on room of that size, and is stepped until
 * it ends. The caller joins steps into slices, so a step must be short whatever the file holds.
 * Each call may come on another thread. Closing a decoder early cancels it.
 *
 * Errors give the cause without the place, as in "is damaged: its header ends too soon". */
#ifndef FORMATS_COMMON_FORMAT_H
#define FORMATS_COMMON_FORMAT_H

#include "formats/common/input.h"

enum {
    MEDIA_HEAD_BYTES = 64,
    /* A step makes about this much, or reads about this much, whichever comes first. It should take
     * under 0.2 ms, so a slow codec does less. */
    MEDIA_STEP_BYTES = 32 << 10,
    MEDIA_MOST_HEAP_BYTES = 512 << 20 /* a file whose decoder would need more is refused */
};

typedef enum media_kind { MEDIA_IMAGE, MEDIA_SOUND } media_kind;

typedef struct media_info {
    const struct media_format *format;
    uint64_t size_bytes; /* decoded; media_probe works it out from the fields below */
    uint64_t heap_bytes; /* the most that the decoder allocates, its library included */
    uint32_t width, height;
    uint64_t frames;
    uint32_t channels, rate_hz;
    uint64_t file_crc64; /* from decoding_probe, if the pack may hold the pixels; or else 0 */
} media_info;

/* It stays in place, with its input and its room, until the decoder is closed. */
typedef struct media_task {
    media_input *input;
    media_info info;       /* from the probe. The file may have changed since, so check it again */
    uint64_t offset_bytes; /* where `out` begins, in a sound's samples */
    uint8_t *out;          /* aligned to 16; it may be written in any order, and read back */
    uint64_t size_bytes;   /* of `out`: a whole image, or any range within the sound */
    /* Progress, which the decoder raises from 0 to size_bytes, about in step with its time. */
    uint64_t done_bytes;
    size_t step_bytes; /* a decoder that gains by long steps may make this much in the next one */
} media_task;

typedef enum media_result { MEDIA_MORE, MEDIA_DONE, MEDIA_FAILED } media_result;

/* `probe` and `open` get the input at position 0. */
typedef struct media_format {
    const char *name; /* "PNG" */
    media_kind kind;
    /* `head` is the file's first MEDIA_HEAD_BYTES, with zeros past the file's end. */
    bool (*matches)(const uint8_t *head);
    /* Sets heap_bytes and the fields of its kind. Refuses a size that the file cannot hold. */
    bool (*probe)(media_input *input, media_info *info, error *error);
    /* Is as short as a step. Returns the decoder, or NULL. */
    void *(*open)(media_task *task, error *error);
    /* MEDIA_DONE means that every byte of `out` is written. */
    media_result (*step)(void *decoder, error *error);
    void (*close)(void *decoder);
} media_format;

#endif
