/* A daemon's arena, as this process sees it.
 *
 * A dead daemon's arena lasts as long as any view into it, outside every cap. So that a few views
 * do not pin all of it, pumps count the pages that they need. Once those are a quarter of what is
 * committed, or less, they are copied, and the copies take the arena's place at the same addresses.
 * Threads that are reading meanwhile see the same bytes throughout. */
#ifndef LINK_MAPPING_H
#define LINK_MAPPING_H

#include "src/link/hold.h"

typedef struct link_mapping link_mapping;

/* Takes `descriptor` over if it succeeds. */
link_mapping *link_mapping_open(int descriptor, uint64_t size_bytes, error *error);

/* The address of an asset, or NULL unless it is aligned, and fits with the zero byte after it. */
const char *link_mapping_bytes(link_mapping *mapping, uint64_t offset, uint64_t size_bytes);

/* A hold's views do not change between these two. Detaching what was never attached does nothing.
 */
void link_mapping_attach(link_mapping *mapping, link_hold *hold);
void link_mapping_detach(assetd_client *client, link_hold *hold);

/* Makes the client's mapping, if it has one, an old one, which ends with its last hold. */
void link_mapping_retire(assetd_client *client);

/* Works on the old mappings: one small step, then more until the deadline. */
void link_mappings_compact(assetd_client *client, uint64_t deadline_ns);

#endif
