/* A stream asks for one range at a time, its chunk, and pumps copy that into the ring. So the
 * reading thread never touches the arena, and a new daemon only has to hear of one request.
 *
 * The first chunk keeps its place among the client's messages, so it sees the mounts before it.
 * The later ones must be of the same version, so they can pass. */
#include "assetd_stream.h"

#include "base/array.h"
#include "src/assets/requests/request.h"
#include "src/stream/ring.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_BUFFER_BYTES = 16 << 10,
    DEFAULT_BUFFER_BYTES = 512 << 10,
    MOST_BUFFER_BYTES = 256 << 20,
    DEFAULT_BYTES_PER_S = 256 << 10,
    CHUNKS_PER_BUFFER = 4,
    STEP_BYTES = 64 << 10,
    MOST_CHANNELS = 255
};
#define LEAST_NAP_NS NS_PER_MS
#define MOST_NAP_NS (100 * NS_PER_MS)
#define NO_END UINT64_MAX

struct assetd_stream {
    /* Shared with the reading thread. */
    ring ring;
    _Atomic uint32_t unit_bytes; /* of a frame, or 1; 0 until the daemon has answered */
    _Atomic uint64_t ends_at;    /* the ring's count after the last byte, or NO_END */
    _Atomic assetd_status status;
    _Atomic uint64_t underruns;

    assetd_client *client;
    pump_task task;
    assetd_stream_options options;
    delivery delivery; /* the client's when it was opened */
    uint64_t version, whole_bytes, bytes_per_s;
    bool is_length_true; /* a sound's is an estimate until a chunk has reached its end */
    asset_shape shape;
    uint64_t start;      /* the position of the last seek */
    uint64_t next_bytes; /* the offset of what goes into the ring next */
    client_request *chunk;
    bool is_flowing; /* a chunk has come, and no failure since */
    uint64_t retry_ns;
    error failure;
    char path[];
};

static size_t chunk_bytes(const assetd_stream *stream) {
    return stream->ring.capacity_bytes / CHUNKS_PER_BUFFER;
}

static uint64_t duration_ns(const assetd_stream *stream, size_t size_bytes) {
    return size_bytes * NS_PER_S / stream->bytes_per_s;
}

/* These count in units, and need the daemon's first answer. */
static uint64_t length_of(const assetd_stream *stream) {
    return stream->whole_bytes / stream->unit_bytes;
}

/* An estimate ends nothing. */
static uint64_t most_length_of(const assetd_stream *stream) {
    uint64_t most_bytes = stream->is_length_true ? stream->whole_bytes : UINT64_MAX / 2;
    return most_bytes / stream->unit_bytes;
}

typedef struct span {
    uint64_t start, end;
} span;

/* What is played again and again, or without a loop all that is played. */
static span loop_of(const assetd_stream *stream) {
    uint64_t length = most_length_of(stream);
    asset_shape file = sound_cut_loop(stream->shape, length);
    span loop = {stream->options.loop_start, stream->options.loop_end};
    if (!stream->options.loop)
        return (span){0, length};
    if (loop.start == 0 && loop.end == 0)
        loop = (span){file.sound.loop_start, file.sound.loop_end};
    return (span){loop.start, loop.end ? MIN(loop.end, length) : length};
}

static uint64_t end_of(const assetd_stream *stream) {
    return loop_of(stream).end;
}

/* Only the true length tells what to make of a seek or a loop's start past the estimate. A chunk
 * past any end finds it. */
static bool needs_length(const assetd_stream *stream) {
    return stream->unit_bytes != 0 && !stream->is_length_true &&
           (loop_of(stream).start >= length_of(stream) ||
            stream->next_bytes >= stream->whole_bytes);
}

static uint64_t position_of(const assetd_stream *stream) {
    uint64_t end = end_of(stream), loop_start = loop_of(stream).start;
    uint64_t read_bytes = ring_next_read(&stream->ring) - stream->ring.dropped_bytes;
    uint64_t position = MIN(stream->start, end) + read_bytes / stream->unit_bytes;
    bool looped = stream->options.loop && position >= end && loop_start < end;
    return looped ? loop_start + (position - end) % (end - loop_start)
                  : MIN(position, length_of(stream));
}

static void go_to(assetd_stream *stream, uint64_t position) {
    stream->next_bytes = MIN(position, end_of(stream)) * stream->unit_bytes;
}

static void drop_chunk(assetd_stream *stream) {
    if (stream->chunk)
        client_request_release(stream->client, stream->chunk);
    stream->chunk = NULL;
}

/* `status` is ASSETD_OK, or that of `failure`. */
static void finish(assetd_stream *stream, assetd_status status) {
    drop_chunk(stream);
    stream->status = status;
    stream->is_flowing &= status == ASSETD_OK;
    stream->ends_at = stream->ring.written_bytes;
}

static void lose_chunk(client_request *chunk) {
    assetd_stream *stream = chunk->user;
    drop_chunk(stream);
    stream->task.due_ns = 0;
}

/* Due when half of what is buffered has played. The rest covers the wait for the next pump. */
static void ask_for_chunk(assetd_stream *stream) {
    static const request_owner owner = {.notify = client_request_tell_nobody,
                                        .disinherited = lose_chunk};
    acquire_spec spec = {.form = stream->options.samples ? FORM_SOUND : FORM_BYTES,
                         .flags = ACQUIRE_RANGE | ACQUIRE_STREAMED,
                         .offset_bytes = needs_length(stream) ? INT64_MAX : stream->next_bytes,
                         .size_bytes = chunk_bytes(stream),
                         .owner = &owner};
    stream->chunk = client_request_create(stream->client, &spec, stream->path, 0);
    if (!stream->chunk)
        return;
    stream->chunk->user = stream;
    stream->chunk->delivery = stream->delivery;
    stream->chunk->is_passing = stream->is_flowing;
    stream->chunk->priority = stream->options.priority;
    stream->chunk->deadline_ns =
        stopwatch_now_ns() + duration_ns(stream, ring_buffered_bytes(&stream->ring) / 2);
    client_request_queue(stream->client, stream->chunk);
}

/* What a blocked game waits for would otherwise load first, however large it is. */
static void keep_up_with_wait(assetd_client *client, client_request *chunk) {
    if (chunk->is_passing && chunk->waited != client->is_blocked) {
        chunk->waited = client->is_blocked;
        client_request_queue(client, chunk);
    }
}

static bool learn_file(assetd_stream *stream, const client_request *chunk) {
    stream->version = chunk->own.version;
    stream->whole_bytes = chunk->whole_bytes;
    stream->is_length_true = !stream->options.samples;
    uint32_t unit_bytes = 1;
    if (stream->options.samples) {
        asset_shape shape = chunk->own.shape;
        if (shape.sound.channels - 1 >= MOST_CHANNELS || shape.sound.rate_hz == 0)
            return FAIL(&stream->failure, ASSETD_PROTOCOL,
                        "malformed packet: \"%s\" has %u channels at %u Hz", stream->path,
                        shape.sound.channels, shape.sound.rate_hz);
        unit_bytes = shape.sound.channels * (uint32_t)sizeof(int16_t);
        stream->bytes_per_s = (uint64_t)unit_bytes * shape.sound.rate_hz;
        stream->shape = shape;
    }
    stream->unit_bytes = unit_bytes;
    go_to(stream, stream->start);
    return true;
}

/* A true length stays, though a new daemon has only its estimate again. */
static void learn_length(assetd_stream *stream, const client_request *chunk) {
    if (stream->is_length_true)
        return;
    stream->whole_bytes = chunk->whole_bytes;
    stream->is_length_true =
        chunk->spec.offset_bytes + chunk->spec.size_bytes >= chunk->whole_bytes;
    stream->next_bytes = MIN(stream->next_bytes, end_of(stream) * stream->unit_bytes);
}

static bool check_chunk(assetd_stream *stream) {
    const client_request *chunk = stream->chunk;
    error *failure = &stream->failure;
    if (chunk->status != ASSETD_OK)
        return FAIL(failure, chunk->status, "%s", client_request_failure(stream->client, chunk));
    if (stream->unit_bytes == 0 && !learn_file(stream, chunk))
        return false;
    if (chunk->own.version == stream->version)
        learn_length(stream, chunk);
    uint64_t rest_bytes = chunk->whole_bytes - MIN(chunk->whole_bytes, chunk->spec.offset_bytes);
    bool has_end = rest_bytes <= chunk->spec.size_bytes;
    if (chunk->own.version != stream->version ||
        (has_end && chunk->whole_bytes != stream->whole_bytes))
        return FAIL(failure, ASSETD_IO, "\"%s\" changed while it was streaming; open it again",
                    stream->path);
    if (chunk->own.size_bytes != MIN(chunk->spec.size_bytes, rest_bytes))
        return FAIL(failure, ASSETD_PROTOCOL,
                    "malformed packet: a range of \"%s\" has the wrong size", stream->path);
    uint64_t loop_start = loop_of(stream).start;
    return loop_start == 0 || loop_start < end_of(stream) ||
           FAIL(failure, ASSETD_INVALID,
                "the loop of \"%s\" starts at %" PRIu64 ", but ends at %" PRIu64, stream->path,
                loop_start, end_of(stream));
}

/* A shortage of memory passes, and should not end the music that has begun. */
static void take_failure(assetd_stream *stream) {
    assetd_status status = stream->failure.status;
    if (stream->status == ASSETD_OK &&
        (status == ASSETD_NO_ROOM || status == ASSETD_NO_MEMORY || status == ASSETD_LIMIT)) {
        drop_chunk(stream);
        stream->retry_ns = stopwatch_now_ns() + MOST_NAP_NS / 10;
    } else {
        finish(stream, status);
    }
}

/* Returns whether there is more to do now. A loop that fits in its chunk keeps that chunk. */
static bool copy_step(assetd_stream *stream) {
    const client_request *chunk = stream->chunk;
    uint64_t end_bytes = end_of(stream) * stream->unit_bytes;
    if (stream->next_bytes == end_bytes) {
        if (!stream->options.loop || end_bytes == 0) {
            finish(stream, ASSETD_OK);
            return false;
        }
        go_to(stream, loop_of(stream).start);
    }
    uint64_t skipped_bytes = stream->next_bytes - chunk->spec.offset_bytes;
    if (skipped_bytes >= chunk->own.size_bytes) {
        drop_chunk(stream);
        return false;
    }
    uint64_t left_bytes =
        MIN(chunk->own.size_bytes - skipped_bytes, end_bytes - stream->next_bytes);
    size_t room_bytes = ring_room_bytes(&stream->ring);
    size_t size_bytes = (size_t)MIN(left_bytes, MIN(room_bytes, STEP_BYTES));
    ring_write(&stream->ring, chunk->own.data + skipped_bytes, size_bytes);
    stream->next_bytes += size_bytes;
    if (stream->ring.written_bytes - stream->ring.dropped_bytes >= chunk_bytes(stream))
        stream->status = ASSETD_OK;
    return size_bytes > 0;
}

/* The reading thread makes no system call, so it cannot say when it has made room. */
static uint64_t nap_ns(const assetd_stream *stream) {
    uint64_t time_ns = duration_ns(stream, chunk_bytes(stream) / 2);
    return MIN(MAX(time_ns, LEAST_NAP_NS), MOST_NAP_NS);
}

static uint64_t refill(pump_task *task, uint64_t deadline_ns) {
    assetd_stream *stream = CONTAINER_OF(task, assetd_stream, task);
    if (stream->chunk && stream->chunk->status != ASSETD_PENDING) {
        if (check_chunk(stream))
            stream->is_flowing = true;
        else
            take_failure(stream);
        if (needs_length(stream))
            drop_chunk(stream);
        while (stream->chunk && copy_step(stream))
            if (deadline_passed(deadline_ns))
                return 0;
    }
    if (!stream->chunk && stream->ends_at == NO_END) {
        if (stream->client->state == CONNECTION_BROKEN) {
            stream->failure = stream->client->connection_error;
            finish(stream, stream->failure.status);
        } else if (deadline_passed(stream->retry_ns)) {
            ask_for_chunk(stream);
        } else {
            return stream->retry_ns;
        }
    }
    if (stream->chunk && stream->chunk->status == ASSETD_PENDING)
        keep_up_with_wait(stream->client, stream->chunk);
    bool idle = stream->chunk ? stream->chunk->status == ASSETD_PENDING : stream->ends_at != NO_END;
    return idle ? NEVER_NS : stopwatch_now_ns() + nap_ns(stream);
}

static void end(pump_task *task) {
    assetd_stream_close(CONTAINER_OF(task, assetd_stream, task));
}

static assetd_status check_options(assetd_client *client, const assetd_stream_options *options) {
    uint32_t size_bytes = options->buffer_bytes;
    if (size_bytes != 0 && (size_bytes < LEAST_BUFFER_BYTES || size_bytes > MOST_BUFFER_BYTES))
        return client_fail(client, ASSETD_INVALID,
                           "a stream's buffer_bytes is %u, and must be from %d KiB to %d MiB",
                           size_bytes, LEAST_BUFFER_BYTES >> 10, MOST_BUFFER_BYTES >> 20);
    return client_check_reserved(client, options->reserved, sizeof options->reserved,
                                 "assetd_stream_options");
}

/* The ring's pages are first touched by a pump, so the reading thread meets no page fault. */
static assetd_stream *create(assetd_client *client, const char *path,
                             const assetd_stream_options *options) {
    size_t path_bytes = strlen(path) + 1;
    size_t buffer_bytes = options->buffer_bytes ? options->buffer_bytes : DEFAULT_BUFFER_BYTES;
    assetd_stream *stream = malloc(sizeof *stream + path_bytes + buffer_bytes);
    if (!stream)
        return NULL;
    *stream = (assetd_stream){
        .ring = {.bytes = stream->path + path_bytes, .capacity_bytes = buffer_bytes},
        .ends_at = NO_END,
        .status = ASSETD_PENDING,
        .client = client,
        .task = {.run = refill, .end = end},
        .options = *options,
        .delivery = client->delivery,
        .bytes_per_s = options->bytes_per_s ? options->bytes_per_s : DEFAULT_BYTES_PER_S};
    memcpy(stream->path, path, path_bytes);
    list_append(&client->tasks, &stream->task.in_client);
    if (client->stream_socket == STREAM_SOCKET_UNWANTED)
        outbox_ask_stream_socket(client);
    ask_for_chunk(stream);
    return stream;
}

assetd_status assetd_stream_open(assetd_client *client, const char *path,
                                 const assetd_stream_options *options, assetd_stream **stream) {
    static const assetd_stream_options defaults;
    if (!stream)
        return client_check_given(client, stream, "the place for the stream");
    *stream = NULL;
    options = options ? options : &defaults;
    assetd_status status = client_check_usable(client);
    if (status == ASSETD_OK)
        status = client_check_name(client, path, "the path");
    if (status == ASSETD_OK)
        status = check_options(client, options);
    if (status != ASSETD_OK)
        return status;
    *stream = create(client, path, options);
    waker_update(client);
    return *stream ? ASSETD_OK : client_no_memory(client);
}

void assetd_stream_close(assetd_stream *stream) {
    if (!stream)
        return;
    list_remove(&stream->task.in_client);
    drop_chunk(stream);
    free(stream);
}

static assetd_stream_info info_of(const assetd_stream *stream) {
    asset_shape shape = sound_cut_loop(stream->shape, length_of(stream));
    return (assetd_stream_info){.length = length_of(stream),
                                .channels = shape.sound.channels,
                                .rate_hz = shape.sound.rate_hz,
                                .position = position_of(stream),
                                .buffered = ring_buffered_bytes(&stream->ring) / stream->unit_bytes,
                                .underruns = stream->underruns,
                                .loop_start = shape.sound.loop_start,
                                .loop_end = shape.sound.loop_end};
}

assetd_status assetd_stream_status(assetd_stream *stream, assetd_stream_info *info) {
    uint32_t unit_bytes = stream ? stream->unit_bytes : 0;
    if (info && unit_bytes == 0)
        *info = (assetd_stream_info){.position = stream ? stream->start : 0};
    else if (info)
        *info = info_of(stream);
    if (!stream)
        return ASSETD_INVALID;
    return stream->status > ASSETD_PENDING ? client_fail_with(stream->client, &stream->failure)
                                           : stream->status;
}

assetd_status assetd_stream_seek(assetd_stream *stream, uint64_t position) {
    assetd_status status = stream ? client_check_usable(stream->client) : ASSETD_INVALID;
    if (status != ASSETD_OK)
        return status;
    stream->ends_at = NO_END;
    stream->status = ASSETD_PENDING;
    ring_drop(&stream->ring);
    stream->start = position;
    stream->retry_ns = stream->task.due_ns = 0;
    if (stream->unit_bytes != 0) {
        go_to(stream, position);
        drop_chunk(stream);
        ask_for_chunk(stream);
    }
    waker_update(stream->client);
    return ASSETD_OK;
}

assetd_status assetd_stream_read(assetd_stream *stream, void *out, size_t count, size_t *copied) {
    if (copied)
        *copied = 0;
    if (!stream || !copied || (!out && count > 0))
        return ASSETD_INVALID;
    bool playing = stream->status == ASSETD_OK;
    uint32_t unit_bytes = stream->unit_bytes;
    if (unit_bytes != 0)
        *copied = ring_read(&stream->ring, out, count, unit_bytes);
    if (*copied == count)
        return ASSETD_OK;
    /* A failure can leave part of a frame, which is never read. */
    uint64_t next = ring_next_read(&stream->ring);
    if (stream->ends_at - next < MAX(unit_bytes, 1))
        return stream->status;
    if (playing && stream->status == ASSETD_OK)
        stream->underruns++;
    return ASSETD_PENDING;
}
