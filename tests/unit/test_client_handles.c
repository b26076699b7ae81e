#include "src/assets/handles.h"
#include "support/test.h"

TEST(a_slot_retires_when_its_generations_are_used_up) {
    link_handles handles = {.salt = 7};
    int thing;
    uint64_t first = link_handles_add(&handles, &thing);
    link_handles_remove(&handles, first);
    handles.slots[0].generation = UINT32_MAX;
    uint64_t last = link_handles_add(&handles, &thing);
    ck_assert_uint_eq(handles.count, 1);
    link_handles_remove(&handles, last);

    uint64_t next = link_handles_add(&handles, &thing);
    ck_assert_uint_eq(handles.count, 2);
    ck_assert_ptr_eq(link_handles_find(&handles, next), &thing);
    ck_assert_ptr_null(link_handles_find(&handles, first));
    ck_assert_ptr_null(link_handles_find(&handles, last));
    link_handles_free(&handles);
}

TEST(a_number_near_an_id_names_nothing) {
    link_handles handles = {.salt = 7};
    int things[1000];
    uint64_t ids[1000];
    for (size_t i = 0; i < 1000; i++)
        ids[i] = link_handles_add(&handles, &things[i]);
    for (size_t i = 0; i < 1000; i++) {
        REQUIRE(ids[i] != 0 && ids[i] >> 63 == 0);
        REQUIRE(link_handles_find(&handles, ids[i]) == &things[i]);
        REQUIRE(!link_handles_find(&handles, ids[i] + 1) && !link_handles_find(&handles, i));
        for (int bit = 0; bit < 64; bit++)
            REQUIRE(!link_handles_find(&handles, ids[i] ^ UINT64_C(1) << bit));
    }
    link_handles_free(&handles);
}
