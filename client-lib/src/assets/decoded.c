/* The calls of assetd.h for images, sounds and textures. */
#include "base/array.h"
#include "protocol/texture.h"
#include "src/assets/assets.h"

assetd_asset assetd_acquire_image(assetd_client *client, const char *path,
                                  const assetd_request *options) {
    acquire_spec spec = {.kind = LEASE_ASSET, .form = FORM_IMAGE};
    return client_acquire(client, &spec, path, options);
}

assetd_asset assetd_acquire_sound(assetd_client *client, const char *path,
                                  const assetd_request *options) {
    acquire_spec spec = {.kind = LEASE_ASSET, .form = FORM_SOUND};
    return client_acquire(client, &spec, path, options);
}

assetd_asset assetd_acquire_texture(assetd_client *client, const char *path,
                                    const assetd_texture_options *options,
                                    const assetd_request *request) {
    assetd_texture_options given = options ? *options : (assetd_texture_options){0};
    if (client_check_usable(client) != ASSETD_OK ||
        client_check_reserved(client, given.reserved, sizeof given.reserved,
                              "assetd_texture_options") != ASSETD_OK) {
        if (client)
            client->error_gave_zero = true;
        return (assetd_asset){0};
    }
    acquire_spec spec = {.kind = LEASE_ASSET,
                         .form = FORM_TEXTURE,
                         .max_side = texture_side_limit(given.max_side),
                         .linear = given.linear};
    return client_acquire(client, &spec, path, request);
}

static uint64_t frame_bytes(const client_view *view) {
    return (uint64_t)view->shape.sound.channels * sizeof(int16_t);
}

/* A game reads as far as the shape says, so the daemon is not trusted with it. */
static bool shape_fits(const client_view *view) {
    if (view->form == FORM_TEXTURE)
        return texture_is_possible(view->shape) &&
               view->size_bytes == texture_size_bytes(view->shape);
    if (view->form == FORM_SOUND)
        return frame_bytes(view) > 0 && view->size_bytes % frame_bytes(view) == 0;
    return view->size_bytes % 4 == 0 &&
           view->size_bytes / 4 == (uint64_t)view->shape.image.width * view->shape.image.height;
}

static assetd_status find_decoded(assetd_client *client, assetd_asset asset, asset_form form,
                                  client_view **view) {
    const char *noun = form == FORM_IMAGE ? "image" : form == FORM_SOUND ? "sound" : "texture";
    assetd_status status = client_find_loaded(client, asset, view);
    if (status != ASSETD_OK)
        return status;
    if ((*view)->form != form)
        return client_fail(client, ASSETD_INVALID,
                           "\"%s\" did not arrive as a decoded %s: ask with assetd_acquire_%s, or "
                           "for a member call assetd_set_delivery first",
                           view_name(*view), noun, noun);
    if (!shape_fits(*view))
        return client_fail(client, ASSETD_PROTOCOL, "malformed packet: the %s \"%s\" has %zu bytes",
                           noun, view_name(*view), (*view)->size_bytes);
    return ASSETD_OK;
}

assetd_status assetd_view_image(assetd_client *client, assetd_asset asset, assetd_image *image) {
    client_view *view;
    assetd_status status = find_decoded(client, asset, FORM_IMAGE, &view);
    if (image && status == ASSETD_OK)
        *image = (assetd_image){.pixels = (const uint8_t *)view->data,
                                .width = view->shape.image.width,
                                .height = view->shape.image.height};
    else if (image)
        *image = (assetd_image){0};
    return status;
}

static assetd_sound sound_of(const client_view *view) {
    uint64_t frames = view->size_bytes / MAX(frame_bytes(view), 1);
    asset_shape shape = sound_cut_loop(view->shape, frames);
    return (assetd_sound){.samples = (const void *)view->data,
                          .frames = frames,
                          .channels = shape.sound.channels,
                          .rate_hz = shape.sound.rate_hz,
                          .loop_start = shape.sound.loop_start,
                          .loop_end = shape.sound.loop_end};
}

assetd_status assetd_view_sound(assetd_client *client, assetd_asset asset, assetd_sound *sound) {
    client_view *view;
    assetd_status status = find_decoded(client, asset, FORM_SOUND, &view);
    if (sound)
        *sound = status == ASSETD_OK ? sound_of(view) : (assetd_sound){0};
    return status;
}

assetd_status assetd_view_texture(assetd_client *client, assetd_asset asset,
                                  assetd_texture *texture) {
    client_view *view;
    assetd_status status = find_decoded(client, asset, FORM_TEXTURE, &view);
    if (texture)
        *texture = (assetd_texture){0};
    if (!texture || status != ASSETD_OK)
        return status;
    asset_shape shape = view->shape;
    texture->vk_format = shape.texture.vk_format;
    texture->mip_count = shape.texture.mip_count;
    texture->faces = shape.texture.faces;
    texture->layers = shape.texture.layers;
    const char *data = view->data;
    for (uint32_t mip = 0; mip < texture->mip_count; mip++) {
        texture->mips[mip] =
            (assetd_mip){data, (size_t)texture_mip_bytes(shape, mip),
                         mip_side(shape.texture.width, mip), mip_side(shape.texture.height, mip)};
        data += texture->mips[mip].size_bytes;
    }
    return ASSETD_OK;
}

assetd_gl_format assetd_gl_format_of(uint32_t vk_format) {
    const texture_format *found = texture_format_of(vk_format);
    if (!found)
        return (assetd_gl_format){0};
    return (assetd_gl_format){found->gl_internal_format, found->gl_format, found->gl_type,
                              .is_compressed = found->block_side > 1};
}

assetd_status assetd_set_delivery(assetd_client *client, assetd_delivery images,
                                  assetd_delivery sounds) {
    assetd_status status = client_check_usable(client);
    if (status != ASSETD_OK)
        return status;
    if ((unsigned)images > ASSETD_DELIVER_TEXTURES || (unsigned)sounds > ASSETD_DELIVER_NOTHING)
        return client_fail(client, ASSETD_INVALID, "assetd_set_delivery: %d, %d is not a choice",
                           (int)images, (int)sounds);
    client->delivery.images = (uint8_t)images;
    client->delivery.sounds = (uint8_t)sounds;
    return ASSETD_OK;
}

assetd_status assetd_set_sound_format(assetd_client *client, uint32_t rate_hz, uint32_t channels) {
    assetd_status status = client_check_usable(client);
    if (status != ASSETD_OK)
        return status;
    if (!is_sound_format(rate_hz, channels))
        return client_fail(client, ASSETD_INVALID,
                           "a sound cannot have %u Hz and %u channels: give a rate from %d to %d "
                           "and 1 or 2 channels, or 0 for the file's own",
                           rate_hz, channels, LEAST_RATE_HZ, MOST_RATE_HZ);
    client->delivery.rate_hz = rate_hz;
    client->delivery.channels = (uint8_t)channels;
    return ASSETD_OK;
}
