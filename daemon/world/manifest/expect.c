#include "world/manifest/expect.h"

#include "world/manifest/limits.h"

#include <stdio.h>
#include <string.h>

void expect_failed(problems *problems, const json_t *json, const place *place, const char *wanted) {
    char found[96];
    if (json_is_string(json))
        snprintf(found, sizeof found, "the text \"%.60s\"", json_string_value(json));
    else if (json_is_number(json))
        snprintf(found, sizeof found, "%.15g", json_number_value(json));
    else if (json_is_array(json))
        snprintf(found, sizeof found, "a list of %zu", json_array_size(json));
    else if (json_is_boolean(json))
        snprintf(found, sizeof found, "%s", json_is_true(json) ? "true" : "false");
    else
        snprintf(found, sizeof found, "%s", json_is_object(json) ? "an object" : "null");
    problems_add(problems, place, "expected %s, but found %s", wanted, found);
}

int word_index(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    return -1;
}

static int find_word(problems *problems, const char *word, const place *place,
                     const char *const *words, const char *complaint) {
    int index = word_index(word, words);
    if (index >= 0)
        return index;
    near_match match = {.wanted = word};
    char known[256] = "expected one of:";
    for (int i = 0; words[i] && !problems_full(problems); i++) {
        near_match_offer(&match, words[i]);
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s %s", i ? "," : "", words[i]);
    }
    problems_add_unknown(problems, place, complaint, &match, known);
    return -1;
}

bool expect_object(problems *problems, json_t *json, const place *place, const char *const *keys) {
    if (json && !json_is_object(json))
        expect_failed(problems, json, place, "an object in { }");
    for (void *at = keys ? json_object_iter(json) : NULL; at; at = json_object_iter_next(json, at))
        find_word(problems, json_object_iter_key(at), place, keys, "unknown key");
    return json_is_object(json);
}

bool expect_list(problems *problems, const json_t *json, const place *place) {
    if (json && !json_is_array(json))
        expect_failed(problems, json, place, "a list in [ ]");
    return json_is_array(json);
}

const char *expect_text(problems *problems, const json_t *json, const place *place) {
    if (json && !json_is_string(json))
        expect_failed(problems, json, place, "a text in quotes");
    if (json_string_length(json) <= MANIFEST_MAX_TEXT_BYTES)
        return json_string_value(json);
    problems_add(problems, place, "the text is longer than the limit of %d bytes; make it an asset",
                 MANIFEST_MAX_TEXT_BYTES);
    return NULL;
}

bool expect_bool(problems *problems, const json_t *json, const place *place) {
    if (json && !json_is_boolean(json))
        expect_failed(problems, json, place, "true or false");
    return json_is_true(json);
}

bool expect_whole(problems *problems, const json_t *json, const place *place, uint32_t most,
                  uint32_t *number) {
    double value = json_number_value(json);
    if (json_is_number(json) && value >= 0 && value <= most && value == (uint32_t)value) {
        *number = (uint32_t)value;
        return true;
    }
    if (json) {
        char wanted[64];
        snprintf(wanted, sizeof wanted, "a whole number from 0 to %u", most);
        expect_failed(problems, json, place, wanted);
    }
    return false;
}

unsigned expect_numbers(problems *problems, const json_t *json, const place *place, unsigned least,
                        unsigned most, double *numbers) {
    size_t count = json_array_size(json);
    if (json && (count < least || count > most)) {
        char wanted[64];
        if (least == most)
            snprintf(wanted, sizeof wanted, "a list of %u numbers", most);
        else
            snprintf(wanted, sizeof wanted, "a list of %u %s %u numbers", least,
                     least + 1 == most ? "or" : "to", most);
        expect_failed(problems, json, place, wanted);
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(json, i);
        if (!json_is_number(item)) {
            expect_failed(problems, item, PLACE_ITEM(place, i), "a number");
            return 0;
        }
        numbers[i] = json_number_value(item);
    }
    return (unsigned)count;
}

int expect_word(problems *problems, const json_t *json, const place *place,
                const char *const *words) {
    const char *word = expect_text(problems, json, place);
    return word ? find_word(problems, word, place, words, "unknown word") : -1;
}

bool expect_name(problems *problems, const char *name, const place *place) {
    if (!*name)
        return PROBLEM(problems, place, "a name cannot be empty");
    if (strlen(name) > MANIFEST_MAX_NAME_BYTES)
        return PROBLEM(problems, place, "the name is longer than the limit of %d bytes",
                       MANIFEST_MAX_NAME_BYTES);
    return true;
}
