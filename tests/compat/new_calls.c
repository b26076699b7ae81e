/* What the library has gained since release 1.0, with a daemon of that release. Each call takes the
 * old path, or gives ASSETD_UNSUPPORTED. */
#include "support/client_checks.h"
#include "support/zips.h"

#include <stdlib.h>

enum { ASSET_BYTES = 5000 };

static assetd_client *connect_to_old_daemon(void) {
    enter_scratch();
    zip_write_one("game.zip", (zip_item){.name = "gfx/a", .seed = 1, .size_bytes = ASSET_BYTES});
    assetd_options options = {.mounts = (const char *[]){"game.zip", NULL},
                              .daemon = format("%s/assetd", getenv("OLD_DIR"))};
    assetd_client *client;
    if (assetd_connect(&options, &client) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    return client;
}

TEST(the_daemon_answers_what_the_library_would_answer_by_itself) {
    assetd_client *client = connect_to_old_daemon();
    assetd_asset first = load_asset(client, "gfx/a"), again = assetd_acquire(client, "gfx/a", NULL);
    ck_assert_int_eq(assetd_view(client, again, NULL, NULL), ASSETD_PENDING);
    assetd_release(client, first);
    ck_assert_int_eq(assetd_wait(client, again, -1), ASSETD_OK);
    ck_assert(views_pattern(client, again, 1, ASSET_BYTES));

    const assetd_entry *entries;
    size_t count;
    ck_assert_int_eq(assetd_list(client, "gfx/*", &entries, &count), ASSETD_OK);
    ck_assert(count == 1 && entries[0].size_bytes == ASSET_BYTES);
    assetd_disconnect(client);
}
