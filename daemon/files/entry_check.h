/* One pass over a zip's entry, to check its CRC before a range of it is used. All who wait for an
 * entry take turns at the same pass, and its origin remembers the verdict. */
#ifndef FILES_ENTRY_CHECK_H
#define FILES_ENTRY_CHECK_H

#include "files/reader.h"

typedef struct entry_check entry_check;

/* The entry's origin must last until the caller leaves. Returns NULL when out of memory. */
entry_check *entry_check_join(const entry *entry);

/* Accepts NULL. A pass that everyone has left starts again for the next to join. */
void entry_check_leave(entry_check *check);

/* As reader_slice, but the bytes in `scratch` are of no use. READER_DONE says that the entry is
 * sound, and READER_BLOCKED can also say that another thread has the turn. */
reader_result entry_check_slice(entry_check *check, const entry *entry, void *scratch,
                                size_t room_bytes, bool may_block, size_t *made_bytes,
                                error *error);
void entry_check_fetch(entry_check *check, const entry *entry);

#endif
