#include "src/assets/requests/repeats.h"

#include "base/array.h"
#include "base/file_version.h"
#include "src/assets/requests/offers.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BUCKETS = 512 };

static client_view **bucket_at(const repeat_table *table, size_t index) {
    return &table->pages[index / PAGE_BUCKETS][index % PAGE_BUCKETS];
}

static client_view **bucket_of(const repeat_table *table, const client_view *view) {
    size_t index = (size_t)view->hash & table->mask;
    return bucket_at(table, index < table->bucket_count ? index : index & table->mask / 2);
}

static void insert(repeat_table *table, client_view **place, client_view *view) {
    view->repeat = (repeat_link){*place, place};
    if (*place)
        (*place)->repeat.place = &view->repeat.next;
    *place = view;
    table->view_count++;
}

void repeats_remove(repeat_table *table, client_view *view) {
    repeat_link link = view->repeat;
    if (!link.place)
        return;
    *link.place = link.next;
    if (link.next)
        link.next->repeat.place = link.place;
    view->repeat = (repeat_link){0};
    table->view_count--;
}

static bool add_page(repeat_table *table) {
    size_t page = table->bucket_count / PAGE_BUCKETS;
    return array_reserve(&table->pages, &table->page_capacity, page + 1, sizeof *table->pages) &&
           (table->pages[page] = calloc(PAGE_BUCKETS, sizeof(client_view *)));
}

/* The new bucket takes its views from the one that differs in the top bit of its index. */
static void add_bucket(repeat_table *table) {
    if (table->bucket_count % PAGE_BUCKETS == 0 && !add_page(table))
        return;
    size_t index = table->bucket_count++;
    if (index > table->mask)
        table->mask = 2 * table->mask + 1;
    for (client_view *view = *bucket_at(table, index & table->mask / 2), *next; view; view = next) {
        next = view->repeat.next;
        if ((view->hash & table->mask) == index) {
            repeats_remove(table, view);
            insert(table, bucket_at(table, index), view);
        }
    }
}

void repeats_add(repeat_table *table, client_view *view) {
    if (table->view_count >= table->bucket_count)
        add_bucket(table);
    if (table->bucket_count > 0)
        insert(table, bucket_of(table, view), view);
}

/* Behind its source, so that short-lived copies are not the source of more. */
void repeats_add_copy(repeat_table *table, client_view *copy, client_view *source) {
    if (source->repeat.place)
        insert(table, &source->repeat.next, copy);
}

void repeats_free(repeat_table *table) {
    for (size_t i = 0; i < table->bucket_count; i += PAGE_BUCKETS)
        free(table->pages[i / PAGE_BUCKETS]);
    free(table->pages);
}

bool repeats_take_file(client_view *view, const message *message) {
    repeats_drop_file(view);
    if (!(view->file = malloc(sizeof *view->file + message->text_bytes + 1)))
        return false;
    *view->file = (loose_file){.ref_count = 1, .version = message->file.version};
    memcpy(view->file->path, message->text, message->text_bytes + 1);
    return true;
}

loose_file *repeats_share_file(loose_file *file) {
    if (file)
        file->ref_count++;
    return file;
}

void repeats_drop_file(client_view *view) {
    if (view->file && --view->file->ref_count == 0)
        free(view->file);
    view->file = NULL;
}

static bool is_as_on_disk(const client_view *view) {
    bool is_same = !view->file || file_has_version(view->file->path, view->file->version);
    for (size_t i = 0; is_same && !view_is_member(view) && i < view->parent->member_count; i++)
        is_same = is_as_on_disk(&view->parent->members[i]->view);
    return is_same;
}

static bool answers(const client_view *view, const client_request *request) {
    const client_request *parent = view->parent;
    acquire_spec a = view_spec(view), b = request->spec;
    bool same_members = view_is_member(view) ||
                        (parent->member_count < PROTOCOL_COPIED_ASSETS &&
                         memcmp(&parent->delivery, &request->delivery, sizeof(delivery)) == 0);
    bool same_recipe =
        recipe_of(a.form, parent->delivery).packed == recipe_of(b.form, request->delivery).packed;
    return same_members && same_recipe && a.kind == b.kind && a.flags == b.flags &&
           a.offset_bytes == b.offset_bytes && a.size_bytes == b.size_bytes &&
           strcmp(view_name(view), request->name) == 0;
}

static bool fits(const assetd_client *client, const client_view *view) {
    size_t members = view_is_member(view) ? 0 : view->parent->member_count;
    return client->lease_count + members <= client->local.counters->most_leases;
}

/* An answer counts only in its own generation. Those that are out of date are removed as they are
 * met. */
client_view *repeats_find(assetd_client *client, const client_request *request) {
    repeat_table *table = &client->repeats;
    uint64_t generation = local_generation(client);
    if (generation == 0 || table->view_count == 0)
        return NULL;
    for (client_view *view = *bucket_of(table, &request->own), *next; view; view = next) {
        next = view->repeat.next;
        if (view->hash != request->own.hash || view->parent->status == ASSETD_PENDING)
            continue;
        bool is_current = view->parent->generation == generation && !view->parent->changed &&
                          !offers_is_revoked(view->parent);
        if (is_current && !answers(view, request))
            continue;
        if (is_current && is_as_on_disk(view))
            return fits(client, view) ? view : NULL;
        repeats_remove(table, view);
    }
    return NULL;
}
