/* inotify tells a folder only of what is done through that folder. It is silent when a file gains a
 * hard link, or is written through another link or a bind mount. So any thread that finds a watched
 * file changed sends a doubt, and the watch has a look. */
#ifndef FILES_DOUBTS_H
#define FILES_DOUBTS_H

#include "files/origin.h"
#include "index/path.h"

typedef struct doubts {
    int in, out; /* `in` is readable when there is a doubt */
} doubts;

bool doubts_open(doubts *doubts, error *error);
void doubts_close(doubts *doubts);

/* From now on the directory's doubts come here, with this id. A directory is attached only once. */
bool doubts_attach(const doubts *doubts, origin *directory, uint32_t mount_id, error *error);

/* Any thread may call it, and it never waits. It does nothing without a watch. */
void doubts_send(const origin *directory, const char *path);

/* Takes one doubt, if there is one. */
bool doubts_take(const doubts *doubts, uint32_t *mount_id, asset_path path);

#endif
