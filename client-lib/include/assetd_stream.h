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
    uint64_t loop_start, loop_end; /* an end of 0 is the file's end */
    uint32_t buffer_bytes;         /* from 16 KiB to 256 MiB; default 512 KiB */
    uint32_t bytes_per_s;          /* how fast bytes will be read, for deadlines; default 256 KiB */
    uint64_t reserved[4];
} assetd_stream_options;

/* The first three are 0 until the daemon has answered. */
typedef struct assetd_stream_info {
    uint64_t length;
    uint32_t channels, rate_hz; /* of samples */
    uint64_t position;          /* of the next read */
    uint64_t buffered;          /* what can be read now */
    uint64_t underruns;         /* reads that found too little after the status was ASSETD_OK */
    uint64_t reserved[4];
} assetd_stream_info;

/* Only queues. A file that cannot be streamed shows in assetd_stream_status. After a failure here
 * the stream is NULL, which every call accepts. */
assetd_status assetd_stream_open(assetd_client *client, const char *path,
                                 const assetd_stream_options *options, assetd_stream **stream);

/* No thread may be reading it. assetd_disconnect closes the streams that are left. */
void assetd_stream_close(assetd_stream *stream);

/* Returns ASSETD_PENDING until there is enough to start playing, after opening and after a seek.
 * Then it returns ASSETD_OK, or a failure that assetd_last_error explains. `info` may be NULL. */
assetd_status assetd_stream_status(assetd_stream *stream, assetd_stream_info *info);

/* Drops what is buffered. Later reads start at `position`, or at the end if that comes first.
 * Another thread may be reading. A stream that has failed tries again. */
assetd_status assetd_stream_seek(assetd_stream *stream, uint64_t position);

/* Copies up to `count` to `out`, and sets `copied`. Any one thread at a time may call this, beside
 * the client's own: it takes no lock, allocates nothing and makes no system call.
 *
 * Fewer than `count` with ASSETD_OK is the end. With ASSETD_PENDING the rest has not arrived yet.
 * A failure is returned once all that came before it has been read, and sets no last error. */
assetd_status assetd_stream_read(assetd_stream *stream, void *out, size_t count, size_t *copied);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
