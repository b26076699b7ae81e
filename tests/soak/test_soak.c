#include "soak/content.h"
#include "soak/trend.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>

TEST(games_read_no_wrong_byte_through_kills_stops_and_reloads) {
    shell_result result =
        shell("'%s' '%s' 2s 8 crashes", in_source("tests/soak/aged"), built("tests/soak/soak"));
    ck_assert_msg(result.status == 0, "%.1500s%.2000s", result.err, result.out);
    REQUIRE_TEXT(result.out, " 2 daemons killed");
    REQUIRE_TEXT(result.out, " 3 games killed");
    REQUIRE_TEXT(result.out, " 1 helpers killed");
}

TEST(a_whole_version_passes_and_a_mix_a_part_or_another_file_does_not) {
    size_t size_bytes = content_bytes(1, 2);
    ck_assert_uint_eq(content_bytes(1, 3), size_bytes);
    char *old = content_make(1, 2), *new = content_make(1, 3);
    ck_assert_uint_eq(content_version(1, old, size_bytes), 2);
    ck_assert_uint_eq(content_version(1, new, size_bytes), 3);
    ck_assert_uint_eq(content_version(2, new, size_bytes), 0);
    ck_assert_uint_eq(content_version(1, new, size_bytes / 2), 0);
    memcpy(old, new, size_bytes - 8);
    ck_assert_uint_eq(content_version(1, old, size_bytes), 0);
    free(old);
    free(new);
}

TEST(a_slow_leak_is_growth_and_warm_up_or_one_odd_sample_is_not) {
    series leak = {.count = 12}, odd = {.count = 12};
    for (size_t i = 0; i < 12; i++) {
        leak.values[i] = 1000 + 2 * i;
        odd.values[i] = i < 3 ? 500 : i == 11 ? 2000 : 1000;
    }
    ck_assert(trend_grew(trend_of(&leak), 1, 0));
    ck_assert(!trend_grew(trend_of(&leak), 2, 0));
    ck_assert(!trend_grew(trend_of(&odd), 0, 0));
}
