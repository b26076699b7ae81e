/* The record's reader, and a real scene that applies what it lets through. The input is a row of
 * packets: two bytes that choose the kind and what happens next, two for a size, and entries. Each
 * packet is given a true header and checksum, or no input would get past them. */
#include "base/array.h"
#include "src/scene/data/wire.h"
#include "support/stage.h"

#include <stdlib.h>

static const char manifest[] =
    "'prefabs': {'orc': {'components': {'a': {'skin': {'asset': 'skin'}}, 'b': {}}},"
    " 'rider': {'pool': {'warm': 1, 'max': 2}, 'components': {'a': {'target': {'object': 'axe'}}},"
    "   'children': [{'id': 'hat', 'components': {'a': {}}}, {'id': 'axe', 'prefab': 'orc'}]}},"
    "'cells': {'camp': {'objects': [{'id': 'x', 'prefab': 'rider'}, {'id': 'y', 'prefab': "
    "'orc'}]}}";

enum { MOST_PACKETS = 6 };

static int awake_count;

static void count_hooks(const char *hook, const assetd_call *call) {
    awake_count += (strcmp(hook, "awake") == 0) - (strcmp(hook, "destroy") == 0);
    if (call)
        REQUIRE(strlen(((probe *)call->self)->motto) < WIRE_MAX_BYTES);
}

static void apply(uint8_t choice, uint64_t *number, const uint8_t *entries, size_t size_bytes) {
    wire_header header = {.kind = choice % 3, .number = *number, .last_id = INT32_MAX};
    buffer packet = {0};
    wire_put_header(&packet, &header);
    buffer_add(&packet, entries, size_bytes);
    wire_seal(&packet);
    if (assetd_record_apply(stage.scene, packet.data, packet.size_bytes) == ASSETD_OK)
        *number += header.kind == ASSETD_RECORD_CHANGES;
    buffer_free(&packet);
}

static void carry_on(uint8_t choice) {
    if (choice & 1)
        assetd_level_load(assetd_scene_world(stage.scene), "camp");
    if (choice & 2)
        assetd_level_unload(assetd_scene_world(stage.scene), "camp");
    /* An answer to this comes after those to everything before it. */
    assetd_pump(stage.client, 0);
    REQUIRE_OK(assetd_stat(stage.client, "skin", &(assetd_entry){0}));
    for (int frames = choice >> 2; frames > 0; frames--)
        stage_frame();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!stage.client) {
        stage_start_daemon(manifest, "");
        stage_trace_only("");
        stage.react = count_hooks;
    }
    if (size < 4)
        return 0;
    stage_open(&(assetd_scene_options){.persistent = data[0] & 64 ? 0 : -1,
                                       .role = data[0] >> 4 & 2,
                                       .activation_steps = 2,
                                       .teardown_steps = 1});
    assetd_record_apply(stage.scene, data, size);
    const void *bytes;
    size_t size_bytes;
    assetd_record_export(stage.scene, ASSETD_RECORD_JOIN, &bytes, &size_bytes);
    uint64_t number = 1;
    for (int i = 0; i < MOST_PACKETS && size >= 4; i++) {
        size_bytes = MIN((size_t)(data[2] | data[3] << 8), size - 4);
        apply(data[0] & 15, &number, data + 4, size_bytes);
        carry_on(data[1]);
        data += 4 + size_bytes;
        size -= 4 + size_bytes;
    }
    /* Whatever the scene has become, it must be able to read what it writes. */
    REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_SAVE, &bytes, &size_bytes));
    REQUIRE_OK(assetd_record_apply(stage.scene, bytes, size_bytes));
    stage_close();
    REQUIRE(awake_count == 0);
    return 0;
}
