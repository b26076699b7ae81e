/* Reads Tiled's XML into the tree that its JSON would give, so that one converter serves both.
 * A property's value stays text, for its type to interpret, and so does encoded tile data. */
#ifndef WORLD_TILED_XML_H
#define WORLD_TILED_XML_H

#include "world/manifest/source.h"

/* The tree is in the region in use, which the caller checks for a failed allocation. Its "type" is
 * the root element's name. */
json_t *xml_parse(const source *source, problems *problems);

/* The number that the whole of a text spells, or NULL. */
json_t *xml_number(const char *text);

#endif
