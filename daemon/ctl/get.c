/* `assetctl get`: an asset's bytes, pixels, samples or mips, as a game would see them. */
#include "base/array.h"
#include "ctl/command.h"
#include "protocol/texture.h"
#include "recipes/source.h"

#include <png.h>

/* A wait would carry on through the loss of the daemon, so it is taken in steps. A stopped daemon
 * looks like a slow load, until a question times out. */
enum { STEP_MS = 100, STEPS_A_CHECK = 50 };

/* A failed write shows in ferror, which main reports. */
static bool write_bytes(const command *command, assetd_asset asset) {
    const void *data;
    size_t size_bytes;
    if (!command_check(command, assetd_view(command->client, asset, &data, &size_bytes)))
        return false;
    fwrite(data, 1, size_bytes, stdout);
    return true;
}

static bool write_image(const command *command, assetd_asset asset) {
    assetd_image image;
    if (!command_check(command, assetd_view_image(command->client, asset, &image)))
        return false;
    png_image file = {.version = PNG_IMAGE_VERSION,
                      .width = image.width,
                      .height = image.height,
                      .format = PNG_FORMAT_RGBA};
    return png_image_write_to_stdio(&file, stdout, false, image.pixels, 0, NULL) ||
           ferror(stdout) || command_complain(false, "cannot write a PNG: %s", file.message);
}

/* A size that does not fit becomes the largest, which readers take for "up to the file's end". */
static void put(uint64_t number, int size_bytes) {
    for (int i = 0; i < size_bytes; i++)
        putc_unlocked((uint8_t)(MIN(number, UINT32_MAX) >> 8 * i), stdout);
}

static bool write_sound(const command *command, assetd_asset asset) {
    enum { PCM = 1, FORMAT_BYTES = 16, HEADER_REST_BYTES = 36 };
    assetd_sound sound;
    if (!command_check(command, assetd_view_sound(command->client, asset, &sound)))
        return false;
    uint64_t frame_bytes = sound.channels * sizeof(int16_t);
    fputs("RIFF", stdout);
    put(HEADER_REST_BYTES + sound.frames * frame_bytes, 4);
    fputs("WAVEfmt ", stdout);
    put(FORMAT_BYTES, 4);
    put(PCM, 2);
    put(sound.channels, 2);
    put(sound.rate_hz, 4);
    put(sound.rate_hz * frame_bytes, 4);
    put(frame_bytes, 2);
    put(16, 2);
    fputs("data", stdout);
    put(sound.frames * frame_bytes, 4);
    for (uint64_t i = 0; i < sound.frames * sound.channels; i++)
        put((uint16_t)sound.samples[i], 2);
    return true;
}

/* The mips have no header, so their shape goes to stderr. */
static bool write_texture(const command *command, assetd_asset asset) {
    assetd_texture texture;
    if (!command_check(command, assetd_view_texture(command->client, asset, &texture)))
        return false;
    fprintf(stderr, "width %u, height %u, format %s, mips %u, faces %u, layers %u\n",
            texture.mips[0].width, texture.mips[0].height,
            texture_format_of(texture.vk_format)->name, texture.mip_count, texture.faces,
            texture.layers);
    return write_bytes(command, asset);
}

/* Gives 0 for an option that is not there. */
static bool read_count(const command *command, const char *name, uint32_t *count) {
    const char *text = command_option(command, name);
    double number = 0;
    const char *rest = text ? command_number(text, &number) : "";
    *count = rest && number >= 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
    return rest && !*rest && *count == number;
}

typedef struct get_options {
    asset_form form;
    uint32_t rate_hz, channels;
    assetd_texture_options texture;
} get_options;

static bool read_options(const command *command, get_options *options) {
    for (asset_form form = FORM_IMAGE; form <= FORM_TEXTURE; form++) {
        if (!command_option(command, form_name(form)))
            continue;
        if (options->form != FORM_BYTES)
            return command_complain(false, "get takes only one of --image, --sound and --texture");
        options->form = form;
    }
    if (command->json)
        return command_complain(false, "get prints the asset's own bytes, never JSON");
    if (!read_count(command, "rate", &options->rate_hz) ||
        !read_count(command, "channels", &options->channels) ||
        !is_sound_format(options->rate_hz, options->channels) ||
        (options->form != FORM_SOUND && (options->rate_hz || options->channels)))
        return command_complain(false,
                                "get --sound takes a --rate from %d to %d, and 1 or 2 --channels",
                                LEAST_RATE_HZ, MOST_RATE_HZ);
    options->texture.linear = command_option(command, "linear");
    if (!read_count(command, "max-side", &options->texture.max_side) ||
        (options->form != FORM_TEXTURE && (options->texture.max_side || options->texture.linear)))
        return command_complain(false,
                                "--linear and --max-side, a whole number, go with --texture");
    return true;
}

static const struct {
    assetd_asset (*acquire)(assetd_client *client, const char *path, const assetd_request *request);
    bool (*write)(const command *command, assetd_asset asset);
} forms[] = {[FORM_BYTES] = {assetd_acquire, write_bytes},
             [FORM_IMAGE] = {assetd_acquire_image, write_image},
             [FORM_SOUND] = {assetd_acquire_sound, write_sound},
             [FORM_TEXTURE] = {NULL, write_texture}};

int command_get(command *command) {
    get_options options = {0};
    if (!read_options(command, &options))
        return COMMAND_MISUSED;
    if (!command_connect(command) ||
        !command_check(command,
                       assetd_set_sound_format(command->client, options.rate_hz, options.channels)))
        return COMMAND_FAILED;

    const char *path = command->operands[0];
    assetd_asset asset = options.form == FORM_TEXTURE
                             ? assetd_acquire_texture(command->client, path, &options.texture, NULL)
                             : forms[options.form].acquire(command->client, path, NULL);
    assetd_status status = asset.id ? ASSETD_PENDING : ASSETD_INVALID;
    for (unsigned steps = 1; status == ASSETD_PENDING; steps++) {
        status = assetd_wait(command->client, asset, STEP_MS);
        if (status == ASSETD_PENDING &&
            (!command_pump(command) ||
             (steps % STEPS_A_CHECK == 0 && !command_daemon_answers(command))))
            return COMMAND_FAILED;
    }
    bool done = command_check(command, status) && forms[options.form].write(command, asset);
    return done ? COMMAND_DONE : COMMAND_FAILED;
}
