/* assetd_stream.h: play a long file, as bytes or as decoded samples, in fixed memory.
 *
 *     assetd_stream *music;
 *     assetd_stream_open(client, "music/theme.ogg",
 *                        &(assetd_stream_options){.samples = true, .loop = true}, &music);
 *     assetd_stream_info info;
 *     while (assetd_stream_status(music, &info) == ASSETD_PENDING)
 *         run_a_frame(); // which calls assetd_pump
 *     start_audio(info.channels, info.rate_hz); // whose callback calls assetd_stream_read
 *
 * The client's pumps keep a stream's buffer full. Positions and counts are in bytes, or in frames
 * for a stream of samples. A frame is one int16_t for each channel. */
#ifndef ASSETD_STREAM_H
#define ASSETD_STREAM_H

#include "assetd.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct assetd_stream assetd_stream;

typedef struct assetd_stream_options {
    bool samples; /* decode the file as assetd_acquire_sound does */
    bool loop;    /* go on from `loop_start` on reaching `loop_end` */
    int32_t priority;
    /* If both are 0, a sound's own loop is used, if it has one. Otherwise an end of 0, or one past
     * the file's, is the file's end. */
    uint64_t loop_start, loop_end;
    uint32_t buffer_bytes; /* from 16 KiB to 256 MiB; default 512 KiB */
    uint32_t bytes_per_s;  /* how fast bytes will be read, for deadlines; default 256 KiB */
    uint64_t reserved[4];
} assetd_stream_options;

/* `length`, `channels` and `rate_hz` are 0 until the daemon has answered. A sound's length is
 * an estimate until the daemon has decoded its end. */
typedef struct assetd_stream_info {
    uint64_t length;
    uint32_t channels, rate_hz;    /* of samples */
    uint64_t position;             /* of the next read */
    uint64_t buffered;             /* what can be read now */
    uint64_t underruns;            /* reads that found too little after the status was ASSETD_OK */
    uint64_t loop_start, loop_end; /* the file's own loop, as in assetd_sound */
    uint64_t reserved[2];
} assetd_stream_info;

/* Does not wait for the daemon. If the file cannot be streamed, assetd_stream_status reports that
 * later. If this call fails, it sets `stream` to NULL, which every call accepts. */
assetd_status assetd_stream_open(assetd_client *client, const char *path,
                                 const assetd_stream_options *options, assetd_stream **stream);

/* No thread may be reading the stream. assetd_disconnect closes the streams that are still open. */
void assetd_stream_close(assetd_stream *stream);

/* Returns ASSETD_PENDING until there is enough to start playing, after opening and after a seek.
 * Then it returns ASSETD_OK, or a failure that assetd_last_error explains. `info` may be NULL. */
assetd_status assetd_stream_status(assetd_stream *stream, assetd_stream_info *info);

/* Empties the buffer. Later reads start at `position`, or at the stream's end if `position` is past
 * the end. Another thread may be reading. A seek makes a failed stream try again. */
assetd_status assetd_stream_seek(assetd_stream *stream, uint64_t position);

/* Copies up to `count` bytes or frames to `out`, and sets `copied`. Any thread may call this while
 * the client's thread runs, but only one thread at a time. The call takes no lock, allocates
 * nothing and makes no system call.
 *
 * ASSETD_OK with fewer than `count` means that the stream has ended. ASSETD_PENDING means that the
 * rest has not arrived yet. A failure is returned only after you have read everything before it,
 * and does not set assetd_last_error. */
assetd_status assetd_stream_read(assetd_stream *stream, void *out, size_t count, size_t *copied);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
