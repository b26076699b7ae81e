#include "world/tiled/importer.h"

#include "base/array.h"
#include "world/manifest/limits.h"

#include <errno.h>
#include <expat.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Expat 2.9 prefers its new calls for places of 64 bits, which Debian 12's lacks. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

typedef enum role {
    ROLE_ITEM,    /* joins its parent's list `key` */
    ROLE_LAYER,   /* joins its parent's layers, with the type `key` */
    ROLE_MEMBER,  /* is its parent's `key` */
    ROLE_WRAPPER, /* its children are its parent's */
    ROLE_FLAG,
    ROLE_POINTS,
    ROLE_IMAGE,
    ROLE_DATA, /* a wrapper whose attributes are its parent's too */
    ROLE_TILE_ID,
    ROLE_SKIPPED /* only the editor needs it */
} role;

typedef struct rule {
    const char *element, *parent; /* NULL for any parent */
    role role;
    const char *key;
    const char *body_key; /* where the text inside it goes, unless an attribute is there */
} rule;

/* The first that fits applies. Any other element is skipped with a warning. */
static const rule RULES[] = {
    {"object", "template", ROLE_MEMBER, "object", NULL},
    {"object", NULL, ROLE_ITEM, "objects", NULL},
    {"properties", NULL, ROLE_WRAPPER, NULL, NULL},
    {"property", NULL, ROLE_ITEM, "properties", "value"},
    {"item", "property", ROLE_ITEM, "value", "value"},
    {"item", "item", ROLE_ITEM, "value", "value"},
    {"tile", "tileset", ROLE_ITEM, "tiles", NULL},
    {"tile", "data", ROLE_TILE_ID, "data", NULL},
    {"tile", "chunk", ROLE_TILE_ID, "data", NULL},
    {"tileoffset", "tileset", ROLE_MEMBER, "tileoffset", NULL},
    {"animation", "tile", ROLE_WRAPPER, NULL, NULL},
    {"frame", "animation", ROLE_ITEM, "animation", NULL},
    {"objectgroup", "tile", ROLE_MEMBER, "objectgroup", NULL},
    {"tileset", "template", ROLE_MEMBER, "tileset", NULL},
    {"tileset", "map", ROLE_ITEM, "tilesets", NULL},
    {"layer", NULL, ROLE_LAYER, "tilelayer", NULL},
    {"objectgroup", NULL, ROLE_LAYER, "objectgroup", NULL},
    {"imagelayer", NULL, ROLE_LAYER, "imagelayer", NULL},
    {"group", NULL, ROLE_LAYER, "group", NULL},
    {"data", "layer", ROLE_DATA, NULL, "data"},
    {"chunk", "data", ROLE_ITEM, "chunks", "data"},
    {"image", NULL, ROLE_IMAGE, NULL, NULL},
    {"ellipse", "object", ROLE_FLAG, "ellipse", NULL},
    {"capsule", "object", ROLE_FLAG, "capsule", NULL},
    {"point", "object", ROLE_FLAG, "point", NULL},
    {"polygon", "object", ROLE_POINTS, "polygon", NULL},
    {"polyline", "object", ROLE_POINTS, "polyline", NULL},
    {"text", "object", ROLE_MEMBER, "text", "text"},
    {"objecttype", "objecttypes", ROLE_ITEM, "objecttypes", NULL},
    {"editorsettings", NULL, ROLE_SKIPPED, NULL, NULL},
    {"grid", "tileset", ROLE_SKIPPED, NULL, NULL},
    {"terraintypes", "tileset", ROLE_SKIPPED, NULL, NULL},
    {"transformations", "tileset", ROLE_SKIPPED, NULL, NULL},
    {"wangsets", "tileset", ROLE_SKIPPED, NULL, NULL},
};

static const char *const NUMERIC[] = {"id",
                                      "x",
                                      "y",
                                      "width",
                                      "height",
                                      "gid",
                                      "rotation",
                                      "visible",
                                      "offsetx",
                                      "offsety",
                                      "firstgid",
                                      "infinite",
                                      "tilecount",
                                      "tilewidth",
                                      "tileheight",
                                      "hexsidelength",
                                      "nextobjectid",
                                      "columns",
                                      "margin",
                                      "spacing",
                                      "opacity",
                                      "skewx",
                                      "skewy",
                                      "parallaxx",
                                      "parallaxy",
                                      "parallaxoriginx",
                                      "parallaxoriginy",
                                      "repeatx",
                                      "repeaty",
                                      "tileid",
                                      "duration"};

typedef struct frame {
    const char *element, *body_key;
    json_t *json; /* NULL inside what is skipped */
} frame;

typedef struct reader {
    XML_Parser parser;
    const source *source;
    problems *problems;
    json_t *root;
    frame frames[MANIFEST_MAX_NESTING + 1];
    size_t depth; /* frames[0] is outside the root */
    buffer body;
    bool stopped;
} reader;

json_t *xml_number(const char *text) {
    char *end;
    errno = 0;
    long long whole = strtoll(text, &end, 10);
    if (end > text && !end[strspn(end, " ")] && errno == 0)
        return json_integer(whole);
    double real = strtod(text, &end);
    return end > text && !end[strspn(end, " ")] && isfinite(real) ? json_real(real) : NULL;
}

static void report(reader *reader, const char *cause, const char *advice) {
    problems_add(reader->problems, PLACE_FILE(reader->source->file), "line %lu, column %lu: %s%s",
                 XML_GetCurrentLineNumber(reader->parser),
                 XML_GetCurrentColumnNumber(reader->parser) + 1, cause, advice);
}

static void stop(reader *reader, const char *cause) {
    report(reader, cause, "");
    reader->stopped = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static bool is_numeric(const char *attribute) {
    for (size_t i = 0; i < COUNT_OF(NUMERIC); i++)
        if (*attribute == *NUMERIC[i] && strcmp(attribute, NUMERIC[i]) == 0)
            return true;
    return false;
}

static json_t *from_attributes(const char **attributes) {
    json_t *json = json_object();
    for (; *attributes; attributes += 2) {
        bool is_number = is_numeric(attributes[0]);
        if (is_number && !*attributes[1])
            continue;
        json_t *value = is_number ? xml_number(attributes[1]) : NULL;
        const char *key = strcmp(attributes[0], "default") == 0 ? "value" : attributes[0];
        json_object_set_new_nocheck(json, key, value ? value : json_string_nocheck(attributes[1]));
    }
    return json;
}

static json_t *read_points(reader *reader, const char *text) {
    json_t *points = json_array();
    while (text && *(text += strspn(text, " "))) {
        char *comma, *end = NULL;
        double x = strtod(text, &comma), y = *comma == ',' ? strtod(comma + 1, &end) : NAN;
        if (comma == text || end == comma + 1 || !isfinite(x) || !isfinite(y)) {
            stop(reader, "expected points such as \"0,0 16,8\"");
            break;
        }
        json_t *point = json_object();
        json_object_set_new_nocheck(point, "x", json_real(x));
        json_object_set_new_nocheck(point, "y", json_real(y));
        json_array_append_new(points, point);
        text = end;
    }
    return points;
}

static void append_to(json_t *parent, const char *key, json_t *item) {
    if (!json_is_array(json_object_get(parent, key)))
        json_object_set_new(parent, key, json_array());
    json_array_append(json_object_get(parent, key), item);
}

static void attach_image(reader *reader, json_t *parent, const json_t *image) {
    json_object_set(parent, "image", json_object_get(image, "source"));
    json_object_set(parent, "imagewidth", json_object_get(image, "width"));
    json_object_set(parent, "imageheight", json_object_get(image, "height"));
    json_object_set(parent, "transparentcolor", json_object_get(image, "trans"));
    if (json_object_get(image, "format") && !json_object_get(image, "source"))
        problems_warn(reader->problems, PLACE_FILE(reader->source->file),
                      "line %lu: an embedded image is left out; save it as a file",
                      XML_GetCurrentLineNumber(reader->parser));
}

/* A layer may have millions of these, so each makes one value and no object. */
static json_t *tile_id(const char **attributes) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], "gid") == 0) {
            json_t *number = xml_number(attributes[1]);
            return number ? number : json_null();
        }
    return json_integer(0);
}

static void warn_unknown(reader *reader, const char *element, const frame *parent) {
    char id[32] = "";
    const json_t *number = json_object_get(parent->json, "id");
    if (json_is_integer(number))
        snprintf(id, sizeof id, " %lld", json_integer_value(number));
    problems_warn(reader->problems, PLACE_FILE(reader->source->file),
                  "line %lu: <%.40s> in %.40s%s is not known in " TILED_VERSION ", and is left out",
                  XML_GetCurrentLineNumber(reader->parser), element, parent->element, id);
}

/* Gives what the element's children belong to. */
static json_t *attach(reader *reader, const rule *rule, json_t *parent, json_t *json) {
    switch (rule->role) {
    case ROLE_LAYER:
        json_object_set_new(json, "type", json_string(rule->key));
        append_to(parent, "layers", json);
        return json;
    case ROLE_ITEM:
        append_to(parent, rule->key, json);
        return json;
    case ROLE_MEMBER:
        json_object_set(parent, rule->key, json);
        return json;
    case ROLE_DATA:
        json_object_set(parent, "encoding", json_object_get(json, "encoding"));
        json_object_set(parent, "compression", json_object_get(json, "compression"));
        return parent;
    case ROLE_WRAPPER:
        return parent;
    case ROLE_FLAG:
        json_object_set(parent, rule->key, json_true());
        break;
    case ROLE_POINTS:
        json_object_set(parent, rule->key,
                        read_points(reader, json_string_value(json_object_get(json, "points"))));
        break;
    case ROLE_IMAGE:
        attach_image(reader, parent, json);
        break;
    case ROLE_SKIPPED:
    case ROLE_TILE_ID:
        break;
    }
    return NULL;
}

static const rule *find_rule(const char *element, const char *parent) {
    for (const rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++)
        if (strcmp(rule->element, element) == 0 &&
            (!rule->parent || strcmp(rule->parent, parent) == 0))
            return rule;
    return NULL;
}

static void on_start(void *user, const char *element, const char **attributes) {
    reader *reader = user;
    if (reader->stopped)
        return;
    if (reader->depth == MANIFEST_MAX_NESTING) {
        stop(reader, "it nests too deep"); /* in case within_limits was misled */
        return;
    }
    const frame *parent = &reader->frames[reader->depth++];
    frame *opened = &reader->frames[reader->depth];
    const rule *rule = parent->json ? find_rule(element, parent->element) : NULL;
    *opened = (frame){0};
    if (reader->depth == 1) {
        json_t *root = reader->root = from_attributes(attributes), *type = json_string(element);
        if (json_object_set(root, "type", type) == 0)
            *opened = (frame){json_string_value(type), NULL, root};
    } else if (rule && rule->role == ROLE_TILE_ID) {
        append_to(parent->json, rule->key, tile_id(attributes));
    } else if (rule) {
        *opened = (frame){rule->element, rule->body_key,
                          attach(reader, rule, parent->json, from_attributes(attributes))};
    } else if (parent->json) {
        warn_unknown(reader, element, parent);
    }
    reader->body.size_bytes = 0;
}

static void on_text(void *user, const char *text, int size_bytes) {
    reader *reader = user;
    if (reader->frames[reader->depth].body_key)
        buffer_add(&reader->body, text, (size_t)size_bytes);
}

static void on_end(void *user, const char *element) {
    (void)element;
    reader *reader = user;
    if (reader->stopped)
        return;
    const frame *closed = &reader->frames[reader->depth--];
    if (closed->body_key && reader->body.size_bytes > 0 &&
        !json_object_get(closed->json, closed->body_key))
        json_object_set_new(closed->json, closed->body_key,
                            json_stringn_nocheck(reader->body.data, reader->body.size_bytes));
    reader->body.size_bytes = 0;
}

/* Entities and default attributes could make a small file a huge tree, and Tiled writes neither. */
static void on_doctype(void *user, const char *name, const char *system, const char *public,
                       int has_definitions) {
    (void)name, (void)system, (void)public;
    if (has_definitions)
        stop(user, "a DOCTYPE with definitions of its own is not supported; remove it");
}

typedef struct prescan {
    size_t values, objects, depth;
    size_t object_depth; /* of the open object, or 0. Only an object's texts have a limit */
    const char *longest;
    size_t longest_bytes;
} prescan;

/* Counts no more than the text will take: an entity is one byte, and so is a line's end. */
static void measure_text(prescan *prescan, const char *start, const char *end) {
    if (prescan->object_depth == 0 || end - start <= MANIFEST_MAX_TEXT_BYTES)
        return;
    size_t least_bytes = 0;
    bool in_entity = false;
    for (const char *at = start; at < end; at++) {
        in_entity = *at == '&' || (in_entity && *at != ';');
        least_bytes += !in_entity && *at != '\r';
    }
    if (least_bytes > prescan->longest_bytes) {
        prescan->longest = start;
        prescan->longest_bytes = least_bytes;
    }
}

/* Each element, attribute and point becomes a value. Gives the tag's end, or the text's. */
static const char *count_tag(prescan *prescan, const char *at) {
    prescan->values++;
    bool is_object = strncmp(at, "<object", 7) == 0 && strchr(" \t\r\n/>", at[7]);
    bool has_points = strncmp(at, "<poly", 5) == 0;
    prescan->objects += is_object;
    if (prescan->object_depth == 0 || prescan->depth < prescan->object_depth)
        prescan->object_depth = is_object ? prescan->depth + 1 : 0;
    const char *value = at;
    for (char quote = 0; *at && (quote || *at != '>'); at++) {
        if (*at == quote) {
            quote = 0;
            if (!has_points)
                measure_text(prescan, value, at);
        } else if (quote) {
            prescan->values += *at == ',' ? 3 : 0;
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
            value = at + 1;
            prescan->values++;
        }
    }
    if (*at && at[-1] != '/') {
        prescan->depth++;
        measure_text(prescan, at + 1, strchrnul(at, '<'));
    }
    return at;
}

static const char *skip_markup(const char *at) {
    const char *end = strncmp(at, "<!--", 4) == 0  ? "-->"
                      : strncmp(at, "<![", 3) == 0 ? "]]>"
                      : at[1] == '?'               ? "?>"
                                                   : ">";
    while (*at && strncmp(at, end, strlen(end)) != 0)
        at++;
    return at;
}

/* A tree takes many times the memory of its text, so the limits are checked before it is built. */
static bool within_limits(const source *source, problems *problems) {
    prescan prescan = {0};
    for (const char *at = source->text; *(at = strchrnul(at, '<'));) {
        if (at[1] == '/') {
            prescan.depth -= prescan.depth > 0;
            at++;
        } else if (at[1] == '!' || at[1] == '?') {
            at = skip_markup(at);
        } else if (prescan.depth == MANIFEST_MAX_NESTING) {
            return source_too_deep(source, at, problems);
        } else {
            at = count_tag(&prescan, at);
        }
    }
    return source_check_counts(source, prescan.values, prescan.objects, problems) &&
           source_check_length(source, prescan.longest, prescan.longest_bytes, false, problems);
}

static void report_failure(reader *reader) {
    enum XML_Error error = XML_GetErrorCode(reader->parser);
    bool is_encoding = error == XML_ERROR_UNKNOWN_ENCODING || error == XML_ERROR_INCORRECT_ENCODING;
    XML_Index at = XML_GetCurrentByteIndex(reader->parser);
    if (error == XML_ERROR_INVALID_TOKEN && at >= 0 && (size_t)at < reader->source->size_bytes)
        is_encoding = text_character_bytes(reader->source->text + at) == 0;
    if (error == XML_ERROR_NO_MEMORY)
        problems_no_memory(reader->problems);
    else if (!reader->stopped)
        report(reader, XML_ErrorString(error), is_encoding ? "; save the file as UTF-8" : "");
}

json_t *xml_parse(const source *source, problems *problems) {
    static const XML_Memory_Handling_Suite memory = {malloc, realloc, free};
    if (!within_limits(source, problems))
        return NULL;
    reader reader = {.source = source, .problems = problems};
    reader.parser = XML_ParserCreate_MM(source->is_unicode ? "UTF-8" : NULL, &memory, NULL);
    if (!reader.parser) {
        problems_no_memory(problems);
        return NULL;
    }
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    bool ok = XML_Parse(reader.parser, source->text, (int)source->size_bytes, 1) == XML_STATUS_OK;
    if (!ok)
        report_failure(&reader);
    if (reader.body.failed)
        ok = problems_no_memory(problems);
    XML_ParserFree(reader.parser);
    buffer_free(&reader.body);
    return ok ? reader.root : NULL;
}
