/* The one table that declares, parses and documents each setting. */
#ifndef SETTINGS_SETTINGS_TABLE_H
#define SETTINGS_SETTINGS_TABLE_H

#include "settings/settings.h"

typedef enum setting_kind {
    SETTING_COUNT,
    SETTING_BYTES,
    SETTING_MILLISECONDS, /* kept as nanoseconds, and so are seconds */
    SETTING_SECONDS,
    SETTING_SWITCH,
    SETTING_BURST,
    SETTING_NAME,
    SETTING_CODE_PAGE,
    SETTING_PATH,
    SETTING_PATHS /* each use adds one */
} setting_kind;

typedef struct setting {
    const char *name; /* SECTION.KEY */
    setting_kind kind;
    size_t offset;            /* in `settings` */
    const char *initial;      /* as a user would write it, or NULL */
    const char *least, *most; /* a number's, likewise */
    const char *zero_word;    /* a word that a number may be instead, kept as 0 */
    bool needs_restart;
    const char *summary;
} setting;

enum { SETTING_TOTAL = 28, SETTING_RANGE_BYTES = 128 };
extern const setting setting_table[SETTING_TOTAL];

/* A miss names the near match. */
const setting *setting_find(const char *name, error *error);

/* A relative path gets `folder` put before it, which is empty or ends in a slash. */
bool setting_apply(const setting *setting, settings *settings, const char *value,
                   const char *folder, error *error);

/* The values that it takes, in words. Gives `out`. */
const char *setting_range(const setting *setting, char out[SETTING_RANGE_BYTES]);

/* For any kind but a list. */
bool setting_differs(const setting *setting, const settings *a, const settings *b);

/* settings_file.c: the configuration file is INI, in UTF-8 or UTF-16, with any line ends. */

enum { SETTINGS_FILE_BYTES = 1 << 20 };

/* Puts the file's values over those in `settings`. A failure names the file and the line. */
bool settings_file_read(settings *settings, const char *path, error *error);

#endif
