/* TGA: true colour, grey or with a colour map, plain or run-length encoded. As in most engines, 32
 * bits have alpha and 16 bits of colour have none, whatever the header's attribute bits say. */
#include "base/array.h"
#include "formats/image/pixels.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 18, LONGEST_RUN = 128 };
enum { TYPE_MAPPED = 1, TYPE_COLOUR = 2, TYPE_GREY = 3, TYPE_RUNS = 8 };
enum { RIGHT_FIRST = 0x10, TOP_FIRST = 0x20, INTERLEAVED = 0xc0 };

typedef struct header {
    unsigned type, bits, flags;
    bool runs;
    uint32_t width, height;
    size_t map_offset, map_first, map_count;
    unsigned map_bits;
} header;

typedef struct tga {
    media_task *task;
    header header;
    pixel_layout layout;
    size_t rows_done;
    size_t packet_pixels; /* left in a packet, which may go on into the next row */
    bool repeats;
    uint8_t repeated[PIXEL_BYTES];
    uint8_t stored[]; /* one row */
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

static bool read_header(media_input *input, header *header, error *error) {
    uint8_t bytes[HEADER_BYTES];
    if (!media_read_all(input, bytes, sizeof bytes, error))
        return false;
    *header = parse_header(bytes);
    return matches(bytes) || FAIL(error, ASSETD_DAMAGED, "is damaged: its header is not valid");
}

static bool probe(media_input *input, media_info *info, error *error) {
    header header;
    if (!read_header(input, &header, error))
        return false;
    uint64_t left_bytes = input->size_bytes - HEADER_BYTES;
    size_t each_bytes = bytes_for(header.bits);
    info->heap_bytes = sizeof(tga) + header.width * each_bytes;
    return image_set_size(
        info, header.width, header.height,
        header.runs ? left_bytes / (1 + each_bytes) * LONGEST_RUN : left_bytes / each_bytes, error);
}

static void set_colour_layout(pixel_layout *layout, unsigned bits) {
    pixel_layout_init(layout, bits);
    if (bits == 32)
        layout->masks[3] = 0xff000000;
}

static bool read_map(tga *tga, error *error) {
    const header *header = &tga->header;
    size_t first = MIN(header->map_first, PALETTE_COLOURS);
    size_t count = MIN(header->map_count, PALETTE_COLOURS - first);
    uint8_t stored[PALETTE_COLOURS * PIXEL_BYTES];
    tga->task->input->position = header->map_offset;
    if (!media_read_all(tga->task->input, stored, count * bytes_for(header->map_bits), error))
        return false;
    pixel_layout layout;
    set_colour_layout(&layout, header->map_bits);
    pixels_expand(&layout, stored, (uint8_t *)(tga->layout.palette + first), count);
    return true;
}

static void *open_tga(media_task *task, error *error) {
    header header;
    if (!read_header(task->input, &header, error) ||
        !image_check_size(task, header.width, header.height, error))
        return NULL;
    tga *made = malloc(sizeof *made + header.width * bytes_for(header.bits));
    if (!made) {
        fail_no_memory(error);
        return NULL;
    }
    *made = (tga){.task = task, .header = header};
    set_colour_layout(&made->layout, header.bits);
    if (header.type == TYPE_GREY && header.bits == 8)
        pixel_layout_make_grey(&made->layout);
    if (header.type == TYPE_GREY && header.bits == 16)
        memcpy(made->layout.masks, (uint32_t[]){0xff, 0xff, 0xff, 0xff00},
               sizeof made->layout.masks);
    if (header.type == TYPE_MAPPED && !read_map(made, error)) {
        free(made);
        return NULL;
    }
    task->input->position = header.map_offset + header.map_count * bytes_for(header.map_bits);
    return made;
}

static bool start_packet(tga *tga, error *error) {
    uint8_t mark;
    if (!media_read_all(tga->task->input, &mark, 1, error))
        return false;
    tga->packet_pixels = mark % LONGEST_RUN + 1u;
    tga->repeats = mark >= LONGEST_RUN;
    return !tga->repeats ||
           media_read_all(tga->task->input, tga->repeated, bytes_for(tga->header.bits), error);
}

static bool read_row(tga *tga, error *error) {
    size_t each_bytes = bytes_for(tga->header.bits);
    uint8_t *at = tga->stored;
    for (size_t left = tga->header.width; left > 0;) {
        if (!tga->header.runs)
            tga->packet_pixels = left;
        else if (tga->packet_pixels == 0 && !start_packet(tga, error))
            return false;
        size_t count = MIN(left, tga->packet_pixels);
        if (tga->repeats)
            for (size_t i = 0; i < count * each_bytes; i++)
                at[i] = i < each_bytes ? tga->repeated[i] : at[i - each_bytes];
        else if (!media_read_all(tga->task->input, at, count * each_bytes, error))
            return false;
        at += count * each_bytes;
        tga->packet_pixels -= count;
        left -= count;
    }
    return true;
}

static void mirror(uint8_t *row, size_t width) {
    for (uint8_t *last = row + (width - 1) * PIXEL_BYTES; row < last;
         row += PIXEL_BYTES, last -= PIXEL_BYTES) {
        uint8_t pixel[PIXEL_BYTES];
        memcpy(pixel, row, PIXEL_BYTES);
        memcpy(row, last, PIXEL_BYTES);
        memcpy(last, pixel, PIXEL_BYTES);
    }
}

static media_result step(void *decoder, error *error) {
    tga *tga = decoder;
    const header *header = &tga->header;
    size_t end = MIN(tga->rows_done + image_step_rows(tga->task), header->height);
    for (; tga->rows_done < end; tga->rows_done++) {
        if (!read_row(tga, error))
            return MEDIA_FAILED;
        size_t row =
            header->flags & TOP_FIRST ? tga->rows_done : header->height - 1 - tga->rows_done;
        pixels_expand(&tga->layout, tga->stored, image_row(tga->task, row), header->width);
        if (header->flags & RIGHT_FIRST)
            mirror(image_row(tga->task, row), header->width);
    }
    tga->task->done_bytes = end * image_row_bytes(tga->task);
    return end == header->height ? MEDIA_DONE : MEDIA_MORE;
}

const media_format tga_format = {"TGA", MEDIA_IMAGE, matches, probe, open_tga, step, free};
