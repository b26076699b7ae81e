#include "world/tiled/members.h"

#include "world/manifest/expect.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *member(const json_t *json, const char *key) {
    json_t *found = json_object_get(json, key);
    return json_is_null(found) ? NULL : found;
}

/* Tiled writes null for a number that is not finite, and reads it as the default. */
static json_t *numeric_member(problems *problems, const json_t *json, const char *key,
                              const place *in) {
    if (json_is_null(json_object_get(json, key)))
        problems_warn(problems, PLACE_KEY(in, key), "it is null, so its default is used");
    return member(json, key);
}

const char *member_text(problems *problems, const json_t *json, const char *key, const place *in) {
    const char *text = expect_text(problems, member(json, key), PLACE_KEY(in, key));
    return text ? text : "";
}

double member_number(problems *problems, const json_t *json, const char *key, double otherwise,
                     const place *in) {
    const json_t *found = numeric_member(problems, json, key, in);
    if (json_is_number(found) && fabs(json_number_value(found)) < 1e15)
        return json_number_value(found);
    if (found)
        expect_failed(problems, found, PLACE_KEY(in, key),
                      json_is_number(found) ? "a number below 1e15" : "a number");
    return otherwise;
}

uint32_t member_whole(problems *problems, const json_t *json, const char *key, const place *in) {
    uint32_t number = 0;
    expect_whole(problems, numeric_member(problems, json, key, in), PLACE_KEY(in, key), UINT32_MAX,
                 &number);
    return number;
}

bool member_flag(problems *problems, const json_t *json, const char *key, bool otherwise,
                 const place *in) {
    const json_t *found = numeric_member(problems, json, key, in);
    if (json_is_boolean(found) || json_is_integer(found))
        return json_is_true(found) || json_integer_value(found) != 0;
    if (found)
        expect_failed(problems, found, PLACE_KEY(in, key), "true or false, or 1 or 0");
    return otherwise;
}

json_t *member_list(problems *problems, const json_t *json, const char *key, const place *in) {
    json_t *list = member(json, key);
    const place *place = PLACE_KEY(in, key);
    bool ok = expect_list(problems, list, place);
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = expect_object(problems, json_array_get(list, i), PLACE_ITEM(place, i), NULL);
    return ok ? list : NULL;
}

int member_word(problems *problems, const json_t *json, const char *key, const char *const *words,
                const place *in) {
    const char *word = member_text(problems, json, key, in);
    int index = *word ? word_index(word, words) : 0;
    if (index >= 0)
        return index;
    problems_warn(problems, PLACE_KEY(in, key),
                  "\"%.40s\" is not known in " TILED_VERSION ", and is read as \"%s\"", word,
                  words[0]);
    return 0;
}

uint32_t member_color(problems *problems, const json_t *json, const char *key, uint32_t otherwise,
                      const place *in) {
    const char *text = member_text(problems, json, key, in), *digits = text + (*text == '#');
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (!digits[count] && (count == 6 || count == 8))
        return (uint32_t)strtoul(digits, NULL, 16) | (count == 6 ? 0xff000000 : 0);
    if (*text)
        expect_failed(problems, member(json, key), PLACE_KEY(in, key), "#rrggbb or #aarrggbb");
    return otherwise;
}

/* The key of an object's or a tile's class is "class" in Tiled 1.9, and "type" before and since. */
const char *member_class(problems *problems, const json_t *json, const place *in) {
    const char *name = member_text(problems, json, "class", in);
    return *name ? name : member_text(problems, json, "type", in);
}

double tiled_round(double number) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", TILED_DIGITS, number);
    double rounded = strtod(text, NULL);
    return isfinite(rounded) ? rounded : copysign(1.79769313486231e308, number);
}

json_t *tiled_number(double number) {
    if (number == trunc(number) && fabs(number) < 1e15)
        return json_integer((json_int_t)number);
    return json_real(tiled_round(number));
}

json_t *tiled_pair(double x, double y) {
    json_t *pair = json_array();
    json_array_append_new(pair, tiled_number(x));
    json_array_append_new(pair, tiled_number(y));
    return pair;
}
