#include "files/seek_table.h"

#include "base/array.h"
#include "files/zip_format.h"

#include <string.h>

#define SEEK_FRAME_MARK UINT32_C(0x184d2a5e)
#define SEEK_TABLE_MARK UINT32_C(0x8f92eab1)
enum { HEADER_BYTES = 8, ROW_BYTES = 8, CHECKSUM_BYTES = 4, FLAG_CHECKSUMS = 0x80 };

static void add_32(buffer *table, uint32_t number) {
    buffer_add(table, &number, sizeof number);
}

void seek_table_add(buffer *table, uint32_t stored_bytes, uint32_t size_bytes) {
    if (table->size_bytes == 0) {
        add_32(table, SEEK_FRAME_MARK);
        add_32(table, 0);
    }
    add_32(table, stored_bytes);
    add_32(table, size_bytes);
}

void seek_table_finish(buffer *table) {
    add_32(table, (uint32_t)((table->size_bytes - HEADER_BYTES) / ROW_BYTES));
    buffer_add(table, "", 1);
    add_32(table, SEEK_TABLE_MARK);
    uint32_t rest_bytes = (uint32_t)(table->size_bytes - HEADER_BYTES);
    if (!table->failed)
        memcpy(table->data + 4, &rest_bytes, sizeof rest_bytes);
}

bool seek_search_begin(seek_search *search, const uint8_t *footer, uint64_t stored_bytes) {
    search->row_bytes = ROW_BYTES + (footer[4] & FLAG_CHECKSUMS ? CHECKSUM_BYTES : 0);
    search->rows_bytes = (uint64_t)zip_32(footer) * search->row_bytes;
    search->rows_at = stored_bytes - SEEK_FOOTER_BYTES - search->rows_bytes;
    return zip_32(footer + 5) == SEEK_TABLE_MARK && search->rows_bytes > 0 &&
           HEADER_BYTES + search->rows_bytes + SEEK_FOOTER_BYTES <= stored_bytes;
}

void seek_search_feed(seek_search *search, const uint8_t *rows, size_t size_bytes) {
    seek_search local = *search; /* so that the sums stay in registers */
    for (const uint8_t *row = rows; row < rows + size_bytes; row += local.row_bytes) {
        bool starts_before_end = local.total.size_bytes < local.to_bytes;
        local.total.stored_bytes += zip_32(row);
        local.total.size_bytes += zip_32(row + 4);
        local.largest_bytes = MAX(local.largest_bytes, zip_32(row + 4));
        if (local.total.size_bytes <= local.from_bytes)
            local.first = local.total;
        else if (starts_before_end)
            local.end = local.total;
    }
    *search = local;
}

bool seek_search_is_sound(const seek_search *search, uint64_t size_bytes) {
    return search->total.size_bytes == size_bytes &&
           search->total.stored_bytes == search->rows_at - HEADER_BYTES;
}
