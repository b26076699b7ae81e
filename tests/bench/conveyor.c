#include "bench/conveyor.h"

#include "bench/probe.h"
#include "support/test.h"

#include <stdlib.h>

conveyor conveyor_create(assetd_client *client, const corpus *corpus, size_t window_bytes) {
    assetd_asset *handles = calloc(corpus->count, sizeof *handles);
    REQUIRE(handles);
    return (conveyor){
        .client = client, .corpus = corpus, .window_bytes = window_bytes, .handles = handles};
}

void conveyor_fill(conveyor *conveyor, size_t end) {
    size_t count = conveyor->corpus->count;
    const corpus_decoder *decoder = conveyor->corpus->decoder;
    for (; conveyor->asked < end && conveyor->asked - conveyor->released < count;
         conveyor->asked++) {
        const corpus_file *file = &conveyor->corpus->files[conveyor->asked % count];
        if (conveyor->held_bytes > 0 &&
            conveyor->held_bytes + file->size_bytes > conveyor->window_bytes)
            return;
        conveyor->handles[conveyor->asked % count] =
            (decoder ? decoder->acquire : assetd_acquire)(conveyor->client, file->path, NULL);
        conveyor->held_bytes += file->size_bytes;
    }
}

const void *conveyor_peek(conveyor *conveyor, size_t number) {
    if (number >= conveyor->asked)
        return NULL;
    size_t index = number % conveyor->corpus->count, size_bytes;
    const void *bytes;
    assetd_status status =
        assetd_view(conveyor->client, conveyor->handles[index], &bytes, &size_bytes);
    if (status == ASSETD_PENDING)
        return NULL;
    require_ok(conveyor->client, status);
    REQUIRE(bytes && size_bytes == conveyor->corpus->files[index].size_bytes);
    return bytes;
}

const void *conveyor_await(conveyor *conveyor, size_t number) {
    const void *bytes = conveyor_peek(conveyor, number);
    if (!bytes)
        require_ok(conveyor->client, assetd_pump(conveyor->client, 0));
    while (!bytes && !(bytes = conveyor_peek(conveyor, number)))
        pump_when_ready(conveyor->client);
    return bytes;
}

void conveyor_release_oldest(conveyor *conveyor) {
    size_t index = conveyor->released++ % conveyor->corpus->count;
    assetd_release(conveyor->client, conveyor->handles[index]);
    conveyor->held_bytes -= conveyor->corpus->files[index].size_bytes;
}

void conveyor_refill(conveyor *conveyor) {
    while (conveyor_peek(conveyor, conveyor->released))
        conveyor_release_oldest(conveyor);
    conveyor_fill(conveyor, SIZE_MAX);
}

size_t conveyor_waiting_bytes(conveyor *conveyor) {
    size_t bytes = 0;
    for (size_t number = conveyor->released; number < conveyor->asked; number++)
        if (!conveyor_peek(conveyor, number))
            bytes += conveyor->corpus->files[number % conveyor->corpus->count].size_bytes;
    return bytes;
}
