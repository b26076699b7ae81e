/* A load list's paths. They are not looked up: a list that is out of date must still load. */
#include "world/manifest/draft.h"

#include "world/manifest/expect.h"
#include "world/manifest/limits.h"

#include <string.h>

static void add_member(problems *problems, buffer *members, asset_form form, const json_t *json,
                       const place *place) {
    const char *path = expect_text(problems, json, place);
    if (path && (!*path || strlen(path) > PROTOCOL_NAME_BYTES))
        problems_add(problems, place, "a path must have from 1 to %d bytes", PROTOCOL_NAME_BYTES);
    else if (path && buffer_add(members, &(char){(char)('0' + form)}, 1))
        buffer_add(members, path, strlen(path) + 1);
}

static void read_member(problems *problems, buffer *members, json_t *json, const place *place) {
    static const char *const keys[] = {"image", "sound", NULL};
    if (json_is_string(json)) {
        add_member(problems, members, FORM_BYTES, json, place);
    } else if (json_object_size(json) != 1) {
        expect_failed(problems, json, place, "a path, {\"image\": PATH} or {\"sound\": PATH}");
    } else if (expect_object(problems, json, place, keys)) {
        for (size_t i = 0; keys[i]; i++)
            add_member(problems, members, (asset_form)(FORM_IMAGE + i),
                       json_object_get(json, keys[i]), PLACE_KEY(place, keys[i]));
    }
}

void draft_read_load_list(draft *draft, const definition *definition) {
    size_t count = json_array_size(definition->json);
    if (count > MANIFEST_MAX_LOAD_LIST) {
        problems_add(draft->problems, &definition->place,
                     "it has %zu assets, over the limit of %d; split it", count,
                     MANIFEST_MAX_LOAD_LIST);
        return;
    }
    expect_list(draft->problems, definition->json, &definition->place);
    buffer members = {0};
    for (size_t i = 0; i < count; i++)
        read_member(draft->problems, &members, json_array_get(definition->json, i),
                    PLACE_ITEM(&definition->place, i));
    if (members.failed)
        problems_no_memory(draft->problems);
    manifest_node *node = definition->manifest_node;
    node->members = region_copy(&draft->manifest->memory, members.data, members.size_bytes);
    node->members_bytes = members.size_bytes;
    buffer_free(&members);
}
