/* Images and sounds, in any format that the daemon knows. */
#ifndef FORMATS_MEDIA_H
#define FORMATS_MEDIA_H

#include "formats/common/format.h"

/* Tells the format by the file's bytes, and probes it. */
bool media_probe(media_kind kind, media_input *input, media_info *info, error *error);

/* Runs a decoder from start to end, for callers that have no budget. */
bool media_decode(media_task *task, error *error);

#endif
