/* The configuration file: INI, in UTF-8 or UTF-16, with any line ends. */
#ifndef SETTINGS_SETTINGS_FILE_H
#define SETTINGS_SETTINGS_FILE_H

#include "settings/settings.h"

enum { SETTINGS_FILE_BYTES = 1 << 20 };

/* Puts the file's values over those in `settings`. A failure names the file and the line. */
bool settings_file_read(settings *settings, const char *path, error *error);

#endif
