/* TGA: true colour, grey or with a colour map, plain or run-length encoded. The extension area says
 * whether there is alpha. Without one, as in most engines, 32 bits have alpha and 16 bits of colour
 * have none, whatever the header's attribute bits say. */
#include "base/array.h"
#include "formats/image/formats.h"

#include <string.h>

#define FOOTER_SIGNATURE "TRUEVISION-XFILE."

enum { HEADER_BYTES = 18, FOOTER_BYTES = 26, EXTENSION_BYTES = 495, LONGEST_RUN = 128 };
enum { SOFTWARE_OFFSET = 426, ATTRIBUTES_OFFSET = 494 }; /* in the extension area */
enum { ATTRIBUTES_NONE = 0, ATTRIBUTES_ALPHA = 3, ATTRIBUTES_PREMULTIPLIED = 4 };
enum { TYPE_MAPPED = 1, TYPE_COLOUR = 2, TYPE_GREY = 3, TYPE_RUNS = 8 };
enum { ALPHA_BITS = 0x0f, RIGHT_FIRST = 0x10, TOP_FIRST = 0x20, INTERLEAVED = 0xc0 };

typedef struct header {
    unsigned type, bits, flags;
    bool runs;
    uint32_t width, height;
    size_t map_offset, map_first, map_count;
    unsigned map_bits;
} header;

typedef struct tga {
    raster raster;
    header header;
    size_t packet_pixels; /* left in a packet, which may go on into the next row */
    bool repeats;
    uint8_t repeated[PIXEL_BYTES];
} tga;

static size_t bytes_for(unsigned bits) {
    return (bits + 7) / 8;
}

static bool is_colour_depth(unsigned bits) {
    return bits == 15 || bits == 16 || bits == 24 || bits == 32;
}

static header parse_header(const uint8_t *bytes) {
    return (header){.type = bytes[2] & ~(unsigned)TYPE_RUNS,
                    .runs = bytes[2] & TYPE_RUNS,
                    .map_offset = (size_t)HEADER_BYTES + bytes[0],
                    .map_first = little_endian(bytes + 3, 2),
                    .map_count = bytes[1] ? little_endian(bytes + 5, 2) : 0,
                    .map_bits = bytes[7],
                    .width = little_endian(bytes + 12, 2),
                    .height = little_endian(bytes + 14, 2),
                    .bits = bytes[16],
                    .flags = bytes[17]};
}

/* There is no signature, so the header's fields must make sense together. */
static bool matches(const uint8_t *head) {
    header header = parse_header(head);
    if (head[1] > 1 || header.flags & INTERLEAVED)
        return false;
    if (header.type == TYPE_MAPPED)
        return header.map_count > 0 && header.bits == 8 && is_colour_depth(header.map_bits);
    if (header.type == TYPE_GREY)
        return header.bits == 8 || header.bits == 16;
    return header.type == TYPE_COLOUR && is_colour_depth(header.bits);
}

static void set_colour_layout(pixel_layout *layout, unsigned bits) {
    pixel_layout_init(layout, bits);
    layout->masks[3] = bits == 32 ? 0xff000000 : bits == 16 ? 0x8000 : 0;
}

static bool read_map(tga *tga) {
    const header *header = &tga->header;
    const image_task *task = tga->raster.task;
    size_t first = MIN(header->map_first, PALETTE_COLOURS);
    size_t count = MIN(header->map_count, PALETTE_COLOURS - first);
    uint8_t stored[PALETTE_COLOURS * PIXEL_BYTES];
    task->input->position = header->map_offset;
    if (!media_read_all(task->input, stored, count * bytes_for(header->map_bits), task->error))
        return false;
    pixel_layout layout;
    set_colour_layout(&layout, header->map_bits);
    pixels_expand(&layout, stored, (uint8_t *)(tga->raster.layout.palette + first), count);
    return true;
}

static bool read_layout(tga *tga) {
    const header *header = &tga->header;
    pixel_layout *layout = &tga->raster.layout;
    set_colour_layout(layout, header->bits);
    if (header->type == TYPE_GREY && header->bits == 8)
        pixel_layout_make_grey(layout);
    if (header->type == TYPE_GREY && header->bits == 16)
        memcpy(layout->masks, (uint32_t[]){0xff, 0xff, 0xff, 0xff00}, sizeof layout->masks);
    return header->type != TYPE_MAPPED || read_map(tga);
}

static bool start_packet(tga *tga) {
    const image_task *task = tga->raster.task;
    uint8_t mark;
    if (!media_read_all(task->input, &mark, 1, task->error))
        return false;
    tga->packet_pixels = mark % LONGEST_RUN + 1u;
    tga->repeats = mark >= LONGEST_RUN;
    return !tga->repeats ||
           media_read_all(task->input, tga->repeated, bytes_for(tga->header.bits), task->error);
}

static bool read_row(raster *raster, uint8_t *at) {
    tga *tga = (struct tga *)raster;
    size_t each_bytes = bytes_for(tga->header.bits);
    for (size_t left = tga->header.width; left > 0;) {
        if (!tga->header.runs)
            tga->packet_pixels = left;
        else if (tga->packet_pixels == 0 && !start_packet(tga))
            return false;
        size_t count = MIN(left, tga->packet_pixels);
        if (tga->repeats)
            for (size_t i = 0; i < count * each_bytes; i++)
                at[i] = i < each_bytes ? tga->repeated[i] : at[i - each_bytes];
        else if (!media_read_all(raster->task->input, at, count * each_bytes, raster->task->error))
            return false;
        at += count * each_bytes;
        tga->packet_pixels -= count;
        left -= count;
    }
    return true;
}

/* The footer says where the extension area is. Both come after the pixels. */
static bool read_extension(media_input *input, uint8_t *extension) {
    uint64_t pixels_end = input->position;
    uint8_t footer[FOOTER_BYTES];
    input->position = MAX(input->size_bytes, pixels_end + FOOTER_BYTES) - FOOTER_BYTES;
    if (media_read(input, footer, FOOTER_BYTES) < FOOTER_BYTES ||
        memcmp(footer + 8, FOOTER_SIGNATURE, sizeof FOOTER_SIGNATURE) != 0)
        return false;
    input->position = little_endian(footer, 4);
    return input->position >= pixels_end &&
           media_read(input, extension, EXTENSION_BYTES) == EXTENSION_BYTES &&
           little_endian(extension, 2) >= EXTENSION_BYTES;
}

static unsigned colour_bits(const header *header) {
    return header->type == TYPE_MAPPED ? header->map_bits : header->bits;
}

/* A zero says that there is no alpha, but may also be a field that was never filled in. Paint Shop
 * Pro leaves it so, and at times the header's count of alpha bits too. */
static bool states_attributes(const header *header, const uint8_t *extension) {
    static const char careless[] = "Paint Shop Pro";
    if (extension[ATTRIBUTES_OFFSET] != ATTRIBUTES_NONE)
        return extension[ATTRIBUTES_OFFSET] <= ATTRIBUTES_PREMULTIPLIED;
    return !(header->flags & ALPHA_BITS) &&
           memcmp(extension + SOFTWARE_OFFSET, careless, strlen(careless)) != 0;
}

static alpha_kind find_alpha(raster *raster, const uint8_t *rows) {
    (void)rows;
    const header *header = &((tga *)raster)->header;
    uint8_t extension[EXTENSION_BYTES];
    if (!read_extension(raster->task->input, extension) || !states_attributes(header, extension))
        return colour_bits(header) == 16 && header->type != TYPE_GREY ? ALPHA_IGNORED
                                                                      : ALPHA_STRAIGHT;
    uint8_t attributes = extension[ATTRIBUTES_OFFSET];
    return attributes < ATTRIBUTES_ALPHA            ? ALPHA_IGNORED
           : attributes == ATTRIBUTES_PREMULTIPLIED ? ALPHA_PREMULTIPLIED
                                                    : ALPHA_STRAIGHT;
}

static bool decode(const image_task *task) {
    if (task->input->size_bytes < HEADER_BYTES)
        return fail_cut_short(task->error);
    header header = parse_header(task->head);
    size_t each_bytes = bytes_for(header.bits);
    uint64_t left_bytes = task->input->size_bytes - HEADER_BYTES;
    if (!image_set_size(task, header.width, header.height,
                        header.runs ? left_bytes / (1 + each_bytes) * LONGEST_RUN
                                    : left_bytes / each_bytes))
        return false;
    if (!task->output)
        return true;
    tga tga = {.raster = {.task = task,
                          .row_bytes = header.width * each_bytes,
                          .top_first = header.flags & TOP_FIRST,
                          .right_first = header.flags & RIGHT_FIRST,
                          .read_row = read_row,
                          .find_alpha = colour_bits(&header) % 16 == 0 ? find_alpha : NULL},
               .header = header};
    if (!read_layout(&tga))
        return false;
    task->input->position = header.map_offset + header.map_count * bytes_for(header.map_bits);
    return raster_decode(&tga.raster);
}

const image_format tga_format = {.matches = matches, .decode = decode};
