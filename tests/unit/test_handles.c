#include "base/handles.h"
#include "support/test.h"

TEST(a_slot_retires_when_its_generations_are_used_up) {
    handle_table handles = {.salt = 7};
    int thing;
    uint64_t first = handles_add(&handles, &thing);
    handles_remove(&handles, first);
    ((handle_slot *)handles_at(&handles, sizeof(handle_slot), 0))->id =
        HANDLE_WORN - HANDLE_GENERATION;
    uint64_t last = handles_add(&handles, &thing);
    ck_assert_uint_eq(handles.count, 1);
    handles_remove(&handles, last);

    uint64_t next = handles_add(&handles, &thing);
    ck_assert_uint_eq(handles.count, 2);
    ck_assert_ptr_eq(handles_find(&handles, next), &thing);
    ck_assert_ptr_null(handles_find(&handles, first));
    ck_assert_ptr_null(handles_find(&handles, last));
    handles_free(&handles);
}

TEST(a_number_near_an_id_names_nothing) {
    handle_table handles = {.salt = 7};
    int things[1000];
    uint64_t ids[1000];
    for (size_t i = 0; i < 1000; i++)
        ids[i] = handles_add(&handles, &things[i]);
    for (size_t i = 0; i < 1000; i++) {
        REQUIRE(ids[i] != 0 && ids[i] >> 63 == 0);
        REQUIRE(handles_find(&handles, ids[i]) == &things[i]);
        REQUIRE(!handles_find(&handles, ids[i] + 1) && !handles_find(&handles, i));
        for (int bit = 0; bit < 64; bit++)
            REQUIRE(!handles_find(&handles, ids[i] ^ UINT64_C(1) << bit));
    }
    handles_free(&handles);
}
