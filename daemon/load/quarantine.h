/* Keeps a file that crashes or hangs a decoder from doing so again.
 *
 * Clients send their pending requests to the next daemon, so such a file would end every daemon in
 * turn. A thread therefore says which file it is decoding. If the thread crashes, its signal
 * handler leaves a record on disk, named after the file's version, and the daemon dies as it would
 * have. A thread that hangs is made to crash. Nothing is set up until the first file is decoded. */
#ifndef LOAD_QUARANTINE_H
#define LOAD_QUARANTINE_H

#include "files/entry.h"

/* Fails if the entry has a record. It reads the disk, so call it where a thread may wait. */
bool quarantine_check(const entry *entry, error *error);

/* Between these, the calling thread runs a decoder on the entry. */
void quarantine_enter(const entry *entry);
void quarantine_leave(void);

/* Time in which the decoder waits for its input is no sign of a hang. */
void quarantine_set_reading(bool reading);

/* Nor is a long call that keeps getting further into its file, as when it counts a sound's frames.
 */
void quarantine_note_progress(void);

#endif
