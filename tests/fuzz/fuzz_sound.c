/* Decodes any bytes as a sound, from the start and then from the middle. */
#include "base/array.h"
#include "formats/media.h"
#include "support/files.h"
#include "support/sounds.h"
#include "support/test.h"

#include <ogg/ogg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BYTES = 64 << 10, FARTHEST_BYTES = 1 << 20 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libvorbisfile 1.3.7 loses a list of serial numbers when it refuses a chain's later link. */
const char *suppressions(void) __asm__("__lsan_default_suppressions");
__attribute__((visibility("default"))) const char *suppressions(void) {
    return "leak:libvorbisfile\n";
}

static bool decode_range(void *decoder, media_task *task, uint64_t offset_bytes) {
    task->offset_bytes = offset_bytes;
    task->size_bytes = MIN(task->info.size_bytes - offset_bytes, MOST_BYTES);
    task->done_bytes = 0;
    task->out = malloc(task->size_bytes);
    error error = {0};
    media_result result = MEDIA_MORE;
    while (result == MEDIA_MORE)
        result = task->info.format->step(decoder, &error);
    REQUIRE(result == MEDIA_DONE ? task->done_bytes == task->size_bytes : error.text[0] != 0);
    free(task->out);
    return result == MEDIA_DONE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    media_input input = media_input_of_memory(data, size);
    media_task task = {.input = &input};
    error error;
    if (!media_probe(MEDIA_SOUND, &input, &task.info, &error))
        return 0;
    void *decoder = task.info.format->open(&task, &error);
    REQUIRE(decoder);
    if (decode_range(decoder, &task, 0))
        decode_range(decoder, &task, MIN(task.info.size_bytes / 8 * 7, FARTHEST_BYTES));
    task.info.format->close(decoder);
    return 0;
}

/* Or no change would get past a page's checksum. */
static void set_ogg_checksums(uint8_t *at, size_t size) {
    while (size > 27 && memcmp(at, "OggS", 4) == 0 && size >= 27u + at[26]) {
        ogg_page page = {at, 27 + at[26], at + 27 + at[26], 0};
        for (int i = 0; i < at[26]; i++)
            page.body_len += at[27 + i];
        size_t page_bytes = (size_t)(page.header_len + page.body_len);
        if (page_bytes > size)
            return;
        ogg_page_checksum_set(&page);
        at += page_bytes;
        size -= page_bytes;
    }
}

/* Now and then it starts again from a whole file. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static const int formats[] = {AS_VORBIS,
                                  AS_OPUS,
                                  AS_FLAC,
                                  AS_MP3,
                                  AS_WAV,
                                  SF_FORMAT_RF64 | SF_FORMAT_FLOAT,
                                  SF_FORMAT_WAV | SF_FORMAT_MS_ADPCM,
                                  SF_FORMAT_WAV | SF_FORMAT_IMA_ADPCM};
    if (seed % 1024 >= COUNT_OF(formats)) {
        size = LLVMFuzzerMutate(data, size, most);
        set_ogg_checksums(data, size);
        return size;
    }
    int file = memfd_create("sound", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    write_sound(path, formats[seed % 1024], 1, 48000, seed & 1024 ? 100 : 40000);
    size = (size_t)pread(file, data, most, 0);
    close(file);
    return size;
}
