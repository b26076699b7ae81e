/* Each kind of field, from the manifest and through the record, and each way not to fit. */
#include "base/array.h"
#include "support/stage.h"

typedef struct kinds {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    bool flag;
    float vec2[2], vec3[3], vec4[4];
    char word[4];
} kinds;

#define FIELD(member, KIND)                                                                        \
    {                                                                                              \
        .name = #member, .kind = ASSETD_FIELD_##KIND, .offset = offsetof(kinds, member),           \
        .size = sizeof((kinds){0}.member)                                                          \
    }

static const assetd_field fields[] = {
    FIELD(i8, I8),     FIELD(i16, I16),   FIELD(i32, I32),   FIELD(i64, I64),   FIELD(u8, U8),
    FIELD(u16, U16),   FIELD(u32, U32),   FIELD(u64, U64),   FIELD(f32, F32),   FIELD(f64, F64),
    FIELD(flag, BOOL), FIELD(vec2, VEC2), FIELD(vec3, VEC3), FIELD(vec4, VEC4), FIELD(word, TEXT)};

static assetd_type start(const char *prefabs) {
    stage_start(format("'prefabs': {%s}", prefabs), NULL);
    assetd_type type;
    assetd_component_desc desc = {
        .name = "kinds", .size = sizeof(kinds), .fields = fields, .field_count = COUNT_OF(fields)};
    REQUIRE_OK(assetd_register(stage.scene, &desc, &type));
    return type;
}

TEST(every_kind_of_field_gets_its_value_and_survives_the_record) {
    assetd_type type = start(
        "'all': {'components': {'kinds': {'i8': -128, 'i16': 32767, 'i32': -7.0, 'u8': 255,"
        " 'i64': -9223372036854775807, 'u16': 65535, 'u32': 4294967295, 'u64': 9007199254740993,"
        " 'f32': 3, 'f64': 0.1, 'flag': true, 'vec2': [1, 2], 'vec3': [1, 2, 3.5],"
        " 'vec4': [1, 2, 3, 4], 'word': 'n\xc3\xa9'}}}");
    assetd_object object;
    REQUIRE_OK(assetd_spawn(stage.scene, stage_prefab("all"), NULL, &object));
    kinds *self = assetd_component(stage.scene, object, type), saved;
    REQUIRE(self->i8 == -128 && self->i16 == 32767 && self->i32 == -7 && self->i64 == -INT64_MAX);
    REQUIRE(self->u8 == 255 && self->u16 == 65535 && self->u32 == UINT32_MAX);
    REQUIRE(self->u64 == 9007199254740993 && self->f32 == 3 && self->f64 == 0.1 && self->flag);
    REQUIRE(self->vec2[1] == 2 && self->vec3[2] == 3.5F && self->vec4[3] == 4);
    ck_assert_str_eq(self->word, "n\xc3\xa9");

    *self =
        (kinds){-1,   INT16_MIN, INT32_MIN, INT64_MIN, 1,   2,   3, UINT64_MAX, __builtin_inff(),
                -0.0, false,     {5, 6},    {7},       {8}, "ab"};
    memcpy(&saved, self, sizeof saved);
    const void *bytes;
    size_t size;
    REQUIRE_OK(assetd_record_export(stage.scene, ASSETD_RECORD_SAVE, &bytes, &size));
    REQUIRE_OK(assetd_record_apply(stage.scene, bytes, size));
    stage_settle();
    REQUIRE_OK(assetd_find_shared(stage.scene, 1, &object));
    char *loaded = assetd_component(stage.scene, object, type);
    for (const assetd_field *field = fields; field < fields + COUNT_OF(fields); field++)
        REQUIRE(memcmp(loaded + field->offset, (char *)&saved + field->offset, field->size) == 0);
    stage_stop();
}

static const char *const misfits[][2] = {
    {"'kinds': {'i33': 1}", "\"kinds\", field \"i33\": the type declares no such field; did you "
                            "mean \"i32\"?"},
    {"'kind': {}", "\"kind\": the component is not registered with assetd_register; did you mean"},
    {"'kinds': {'i8': 128}", "\"i8\": 128 is out of range: use a whole number from -128 to 127"},
    {"'kinds': {'i8': -129}", "\"i8\": -129 is out of range"},
    {"'kinds': {'u64': -1}", "\"u64\": -1 is out of range"},
    {"'kinds': {'i64': 1e19}", "\"i64\": 1e+19 is out of range"},
    {"'kinds': {'i32': 1.5}", "\"i32\": 1.5 is out of range: use a whole number"},
    {"'kinds': {'f32': 1e39}", "\"f32\": 1e+39 is out of range for a 32-bit float"},
    {"'kinds': {'i32': 'ten'}", "\"i32\": the value is a text, and the field takes a whole number"},
    {"'kinds': {'flag': 1}", "\"flag\": the value is a whole number, and the field takes true or"},
    {"'kinds': {'vec3': [1, 2]}", "\"vec3\": the value has 2 numbers, and the field takes 3"},
    {"'kinds': {'word': 'four'}", "\"word\": the text has 4 bytes, and the field holds 3"},
    {"'a': {'skin': 'skin'}", "\"skin\": the value is a text, and the field takes an asset"}};

TEST(a_value_that_does_not_fit_names_the_prefab_the_component_and_the_field) {
    char *prefabs = "'parent': {'children': [{'id': 'arm', 'prefab': 'p2'}]}";
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        prefabs = format("%s, 'p%zu': {'components': {%s}}", prefabs, i, misfits[i][0]);
    start(prefabs);
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        assetd_prefab prefab = assetd_prefab_acquire(stage.scene, format("p%zu", i));
        stage_settle();
        REQUIRE_ERROR(assetd_prefab_status(stage.scene, prefab), ASSETD_MISMATCH, misfits[i][1]);
        REQUIRE_ERROR(assetd_spawn(stage.scene, prefab, NULL, NULL), ASSETD_MISMATCH,
                      format("prefab \"p%zu\": component ", i));
    }
    assetd_prefab parent = assetd_prefab_acquire(stage.scene, "parent");
    assetd_prefab missing = assetd_prefab_acquire(stage.scene, "parnet");
    stage_settle();
    REQUIRE_ERROR(assetd_prefab_status(stage.scene, parent), ASSETD_MISMATCH,
                  "prefab \"parent\", object \"arm\" (prefab \"p2\"): component \"kinds\"");
    REQUIRE_ERROR(assetd_prefab_status(stage.scene, missing), ASSETD_NOT_FOUND, "parnet");
    REQUIRE_OK(assetd_register(stage.scene, &(assetd_component_desc){.name = "kind"}, NULL));
    stage_prefab("p1");
    stage_stop();
}

TEST(a_spawn_with_a_bad_value_makes_nothing) {
    assetd_type type = start("'plain': {'components': {'kinds': {}}}");
    assetd_prefab plain = stage_prefab("plain");
    assetd_field_value value = {.type = type, .field = "word", .value = "four"};
    assetd_spawn_options options = {.values = &value, .value_count = 1};
    REQUIRE_ERROR(assetd_spawn(stage.scene, plain, &options, NULL), ASSETD_MISMATCH, "3 bytes");
    value.field = "wrod";
    REQUIRE_ERROR(assetd_spawn(stage.scene, plain, &options, NULL), ASSETD_MISMATCH,
                  "prefab \"plain\": component \"kinds\", field \"wrod\"");
    value.type = stage.a;
    REQUIRE_ERROR(assetd_spawn(stage.scene, plain, &options, NULL), ASSETD_MISMATCH,
                  "no such comp");
    options = (assetd_spawn_options){.reserved[3] = 1};
    REQUIRE_ERROR(assetd_spawn(stage.scene, plain, &options, NULL), ASSETD_INVALID, "`reserved`");
    REQUIRE(stage_info().objects == 0);
    stage_stop();
}

TEST(a_bad_description_is_refused_with_its_cause) {
    start("");
    assetd_field two[] = {FIELD(i32, I32), FIELD(i32, I32)};
    assetd_component_desc desc = {.name = "x", .size = 6, .fields = two, .field_count = 2};
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "ends past");
    desc.size = 8;
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "declared twice");
    two[1].name = "other";
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "overlap");
    two[1].kind = 0;
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "assetd_field_kind");
    desc = (assetd_component_desc){.name = "x", .size = SIZE_MAX};
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_LIMIT, "limit");
    desc = stage_desc("a");
    REQUIRE_ERROR(assetd_register(stage.scene, &desc, NULL), ASSETD_INVALID, "registered already");
    stage_stop();
}
