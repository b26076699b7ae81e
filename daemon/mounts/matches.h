/* A mount whose last name has a `*` is a pattern. It stands for a mount of each match. */
#ifndef MOUNTS_MATCHES_H
#define MOUNTS_MATCHES_H

#include "base/buffer.h"
#include "mounts/catalog.h"

/* Adds each mount that `spec` stands for to `specs`, from the bottom, each with its zero byte. That
 * is the spec itself unless it is a pattern. A pattern with no match fails. */
bool mount_matches(const char *spec, const mount_placing *placing, bool ignore_case, buffer *specs,
                   error *error);

#endif
