/* The client's last error, and the checks that every call makes of its arguments. */
#ifndef ASSETS_ERRORS_H
#define ASSETS_ERRORS_H

#include "base/error.h"

/* Sets what assetd_last_error gives, and gives `status`. The client may be NULL. */
assetd_status client_fail(assetd_client *client, assetd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
assetd_status client_fail_with(assetd_client *client, const error *error);
assetd_status client_no_memory(assetd_client *client);

/* Each gives ASSETD_OK, or fails the call. A usable client can still reach a daemon, now or later.
 * `what` names the argument. */
assetd_status client_check_usable(assetd_client *client);
assetd_status client_check_given(assetd_client *client, const void *pointer, const char *what);
assetd_status client_check_name(assetd_client *client, const char *name, const char *what);
assetd_status client_check_reserved(assetd_client *client, const uint64_t *words, size_t size_bytes,
                                    const char *what);

#endif
