#include "socket/refusals.h"

#include <stdatomic.h>

static const char *const names[REFUSAL_REASONS] = {
    [REFUSED_ACCESS] = "access",
    [REFUSED_CLIENTS] = "clients",
    [REFUSED_DESCRIPTORS] = "descriptors",
    [REFUSED_GREETING] = "greeting",
    [REFUSED_PROTOCOL] = "protocol",
    [REFUSED_LEASES] = "leases",
    [REFUSED_CLIENT_BYTES] = "client_bytes",
    [REFUSED_CLIENT_HEAP] = "client_heap",
    [REFUSED_HEAP] = "heap",
};

static _Atomic json_int_t counts[REFUSAL_REASONS];

void refusals_count(refusal_reason reason) {
    counts[reason]++;
}

json_t *refusals_describe(void) {
    json_t *all = json_object();
    for (refusal_reason reason = 0; reason < REFUSAL_REASONS; reason++) {
        if (json_object_set_new(all, names[reason], json_integer(counts[reason])) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}
