#include "soak/greedy.h"

#include "soak/game.h"
#include "support/test.h"

#include <unistd.h>

enum { PIECE_BYTES = 1 << 20, MOST_PIECES = QUOTA_BYTES / PIECE_BYTES, HOLD_FRAMES = 2 * FRAME_HZ };

typedef struct hoard {
    assetd_client *client;
    assetd_asset pieces[MOST_PIECES + 1]; /* the last is the one that is asked for */
    uint32_t count;
} hoard;

bool is_quota_refusal(assetd_status status, const char *message) {
    return status == ASSETD_LIMIT && strstr(message, "limits.client_bytes");
}

static void ask(hoard *hoard) {
    hoard->pieces[hoard->count] = assetd_acquire_range(
        hoard->client, content_path(BALLAST).text, hoard->count * PIECE_BYTES, PIECE_BYTES, NULL);
}

static assetd_status take_answer(hoard *hoard) {
    const void *bytes;
    size_t size_bytes;
    assetd_asset *piece = &hoard->pieces[hoard->count];
    assetd_status status = assetd_view(hoard->client, *piece, &bytes, &size_bytes);
    const char *cause = assetd_last_error(hoard->client);
    if (status == ASSETD_OK) {
        REQUIRE(size_bytes == PIECE_BYTES);
        REQUIRE(content_is_ballast(bytes, hoard->count * PIECE_BYTES, size_bytes));
        if (++hoard->count > MOST_PIECES)
            test_fail(__FILE__, __LINE__, "the greedy client holds more than its quota");
    } else if (status != ASSETD_PENDING) {
        /* The quota may count the zero byte after each piece. */
        bool at_quota = is_quota_refusal(status, cause) && hoard->count + 1 >= MOST_PIECES;
        if (!at_quota && status != ASSETD_NO_ROOM)
            test_fail(__FILE__, __LINE__, "greedy, with %u MiB: %s", hoard->count, cause);
        assetd_release(hoard->client, *piece);
        *piece = (assetd_asset){0};
    }
    return status;
}

void greedy_fill(assetd_client *client) {
    hoard hoard = {.client = client};
    assetd_status status;
    do {
        ask(&hoard);
        assetd_wait(client, hoard.pieces[hoard.count], 60000);
    } while ((status = take_answer(&hoard)) == ASSETD_OK);
    if (status != ASSETD_LIMIT)
        test_fail(__FILE__, __LINE__, "with the games paused: %s", assetd_last_error(client));
}

static void release_all(hoard *hoard) {
    for (uint32_t i = 0; i <= hoard->count; i++)
        if (hoard->pieces[i].id)
            assetd_release(hoard->client, hoard->pieces[i]);
    *hoard = (struct hoard){.client = hoard->client};
}

void greedy_run(board *board, seat *seat, const char *socket) {
    hoard hoard = {.client = connect_patiently(&(assetd_options){.socket = socket})};
    for (uint64_t release_frame = 0;; usleep(FRAME_US)) {
        seat->frames++;
        uint64_t daemon = board->daemon, pause = board->pause;
        bool start_again = pause || (release_frame && seat->frames >= release_frame);
        if (assetd_pump(hoard.client, 0) == ASSETD_OK)
            seat->daemon = daemon;
        /* What it holds in a dead daemon's arena is outside the new daemon's cap. */
        for (assetd_event event; assetd_next_event(hoard.client, &event);)
            start_again |= event.kind == ASSETD_EVENT_RECONNECTED;
        if (start_again) {
            release_all(&hoard);
            release_frame = 0;
            if (pause && assetd_pump(hoard.client, 0) == ASSETD_OK)
                seat->paused = pause;
        } else if (hoard.pieces[hoard.count].id) {
            assetd_status status = take_answer(&hoard);
            board->done[QUOTA_REFUSALS] += status == ASSETD_LIMIT;
            if (status > ASSETD_PENDING && !release_frame)
                release_frame = seat->frames + HOLD_FRAMES;
        }
        if (!start_again && !hoard.pieces[hoard.count].id)
            ask(&hoard);
    }
}
