#include "requests/load_lists.h"

#include "base/array.h"
#include "protocol/recording.h"
#include "requests/answers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The game's own lookups and answers can wait behind this many of a list's. */
enum { MOST_STARTING = 32, MOST_PENDING = 512 };
enum { MOST_LISTS = 256 }; /* of one client, since each has a mapping */
#define RETRY_NS (10 * NS_PER_MS)

/* Tells the ids of offers from those of cells. */
#define OFFER_ID (PROTOCOL_DAEMON_ID | UINT64_C(1) << 62)

typedef enum member_stage {
    MEMBER_MISSING,
    MEMBER_SKIPPED, /* it cannot load from this snapshot */
    MEMBER_STARTING,
    MEMBER_LOADING, /* or it has loaded, and its offer is not written yet */
    MEMBER_OFFERED,
    MEMBER_STAGES
} member_stage;

typedef struct list_member {
    struct load_list *owner;
    const char *path;
    recipe recipe;    /* but for a sound's format, which is the list's */
    request *request; /* from MEMBER_STARTING on */
    member_stage stage;
    bool is_used; /* the game has asked for it */
    list in_list; /* `loading`, `loaded` or `used` */
} list_member;

typedef enum list_pace {
    LIST_WALKING,
    LIST_REFUSED, /* until there may be room */
    LIST_EVICTED, /* until the game uses a member, or it could take turns with others for ever */
    LIST_CLOSING
} list_pace;

typedef struct load_list {
    request *own;
    client *client;
    list in_client, in_busy;
    uint64_t heap_bytes;

    list_pace pace;
    uint64_t refused_round, retry_ns;
    size_t first, next;
    size_t stale_count; /* the members below this index are to be given up */
    size_t window;      /* how many may be starting. It is 1 after a refusal, and grows again */
    size_t stage_counts[MEMBER_STAGES];
    list loading, loaded;
    list used; /* offered, and kept for the game's repeats until their room is needed */

    bool has_words_unsent;
    _Atomic uint64_t *words; /* or NULL. The client can write anything there */
    table by_name;
    size_t count;
    list_member members[]; /* and then their records */
} load_list;

static store *store_of(const load_list *self) {
    return self->client->clients->store;
}

static size_t index_of(const list_member *member) {
    return (size_t)(member - member->owner->members);
}

static list_member *first_in(const list *members) {
    return CONTAINER_OF(members->next, list_member, in_list);
}

static size_t pending_count(const load_list *self) {
    return self->stage_counts[MEMBER_STARTING] + self->stage_counts[MEMBER_LOADING];
}

static void wake(load_list *self) {
    if (!list_linked(&self->in_busy) && self->pace != LIST_CLOSING)
        list_append(&self->client->clients->busy_lists, &self->in_busy);
}

static void set_stage(list_member *member, member_stage stage) {
    member->owner->stage_counts[member->stage]--;
    member->owner->stage_counts[member->stage = stage]++;
    wake(member->owner);
}

/* The exchange settles the race with a claim. One that came first has its COPY on the way, and the
 * request stays for that, apart from the list. */
static void give_up(list_member *member) {
    request *held = member->request;
    load_list *self = member->owner;
    member->request = NULL;
    list_remove(&member->in_list);
    set_stage(member, MEMBER_MISSING);
    if (!held)
        return;
    held->offer.member = NULL;
    if (held->sent.offer && self->pace != LIST_CLOSING)
        held->offer.claims = atomic_exchange(&self->words[index_of(member)], 0) & OFFER_CLAIMS;
    if (held->offer.claims > held->offer.copies)
        lease_keep_claimed(store_of(self), &held->lease);
    else
        request_destroy(held);
}

void load_list_count_copy(request *request) {
    if (++request->offer.copies == request->offer.claims && !request->offer.member)
        request_destroy(request);
}

/* The walk will come back to it. */
static void put_back(list_member *member, list_pace pace) {
    load_list *self = member->owner;
    give_up(member);
    self->next = MIN(self->next, index_of(member));
    self->pace = MAX(self->pace, pace);
}

void load_list_take_back(lease *lease) {
    list_member *member = request_of(lease)->offer.member;
    if (list_empty(&member->owner->used))
        put_back(member, LIST_EVICTED);
    else
        give_up(first_in(&member->owner->used));
}

/* Room is kept for the first waiter, and for the client's own under its quota. */
static bool is_behind_waiter(const load_list *self) {
    return self->client->account.waitlist.count > 0 || leases_first_waiter(store_of(self));
}

/* A waiter can go without freeing anything, so a refusal behind one counts for no round. */
static void take_failure(list_member *member) {
    load_list *self = member->owner;
    const store *store = store_of(self);
    const lease *lease = &member->request->lease;
    if ((lease->limit || lease->status == ASSETD_NO_ROOM) &&
        lease_fits_list_share(store, lease->account, lease->needed_bytes, lease->member_count)) {
        put_back(member, LIST_REFUSED);
        self->window = 1;
        self->refused_round = is_behind_waiter(self) ? 0 : store->room.retry_round;
        self->retry_ns = store->now_ns + RETRY_NS;
    } else {
        give_up(member);
        set_stage(member, MEMBER_SKIPPED);
    }
}

void load_list_notice(request *request) {
    list_member *member = request->offer.member;
    if (!member || member->stage == MEMBER_OFFERED || lease_is_starting(&request->lease))
        return;
    load_list *self = member->owner;
    if (request->lease.state == LEASE_FAILED) {
        take_failure(member);
        return;
    }
    if (request->lease.state == LEASE_IDLE) {
        put_back(member, LIST_WALKING);
        return;
    }
    if (member->stage == MEMBER_STARTING) {
        self->window = MIN(self->window + 1, MOST_STARTING);
        set_stage(member, MEMBER_LOADING);
    }
    if (request->lease.state == LEASE_READY) {
        list_move(&self->loaded, &member->in_list);
        self->client->wake(self->client);
    }
}

static urgency member_urgency(const load_list *self) {
    urgency urgency = self->own->lease.urgency;
    urgency.priority = MAX(urgency.priority, INT32_MIN + 1) - 1;
    urgency.waited &= !self->own->sent.ready;
    return urgency;
}

void load_list_reschedule(load_list *self) {
    LIST_EACH (link, &self->loading)
        lease_reschedule(store_of(self), &CONTAINER_OF(link, list_member, in_list)->request->lease,
                         member_urgency(self));
}

static void visit(load_list *self, list_member *member) {
    if (member->stage != MEMBER_MISSING || member->is_used)
        return;
    request_spec spec = {.kind = LEASE_ASSET,
                         .form = member->recipe.form,
                         .delivery = delivery_for(self->own->name->spec.delivery, member->recipe),
                         .name = member->path};
    client *client = self->client;
    request *made =
        request_create(client, OFFER_ID | ++client->last_offer, &spec, member_urgency(self));
    if (!made)
        return;
    member->request = made;
    made->offer.member = member;
    made->lease.prefetch = made->lease.is_listed = true;
    client->account.prefetch_count++;
    set_stage(member, MEMBER_STARTING);
    list_append(&self->loading, &member->in_list);
    lease_acquire(store_of(self), &made->lease);
}

static bool has_room_come(const load_list *self) {
    return self->refused_round != store_of(self)->room.retry_round && !is_behind_waiter(self);
}

/* Returns false if there is nothing to do now. */
static bool advance(load_list *self) {
    if (self->stale_count > 0) {
        give_up(&self->members[--self->stale_count]);
    } else if (self->pace == LIST_REFUSED && !list_empty(&self->used)) {
        give_up(first_in(&self->used));
        self->pace = list_empty(&self->used) ? LIST_WALKING : LIST_REFUSED;
    } else if (self->pace == LIST_REFUSED && self->retry_ns <= store_of(self)->now_ns &&
               has_room_come(self)) {
        self->pace = LIST_WALKING;
    } else if (self->pace == LIST_WALKING && self->next < self->count &&
               self->stage_counts[MEMBER_STARTING] < self->window &&
               pending_count(self) < MOST_PENDING) {
        visit(self, &self->members[self->next++]);
    } else {
        return false;
    }
    return true;
}

static uint64_t step(load_list *self) {
    store *store = store_of(self);
    resolving_admit_listed(self->client);
    for (size_t left = store->settings.step_items; advance(self);)
        if (--left == 0)
            return 0;
    request *own = self->own;
    if (pending_count(self) == 0 && own->lease.state == LEASE_IDLE && !own->sent.ready)
        lease_admit_empty(store, &own->lease);
    if (self->pace == LIST_REFUSED)
        return has_room_come(self) ? self->retry_ns : NEVER_NS;
    if (self->stage_counts[MEMBER_STARTING] == 0)
        list_remove(&self->in_busy);
    return NEVER_NS;
}

uint64_t load_lists_step(clients *clients) {
    uint64_t due_ns = NEVER_NS;
    clients->has_list_due = false;
    LIST_EACH (link, &clients->busy_lists) {
        uint64_t each_ns = step(CONTAINER_OF(link, load_list, in_busy));
        due_ns = MIN(due_ns, each_ns);
    }
    return due_ns;
}

static bool has_path(const void *member, const void *path) {
    return strcmp(((const list_member *)member)->path, path) == 0;
}

void load_lists_note_use(client *client, const request_spec *spec) {
    if (spec->kind != LEASE_ASSET || spec->range.is_set)
        return;
    recipe used = spec->form == FORM_TEXTURE ? recipe_of(FORM_TEXTURE, spec->delivery)
                                             : (recipe){.form = (uint8_t)spec->form};
    LIST_EACH (link, &client->load_lists) {
        load_list *self = CONTAINER_OF(link, load_list, in_client);
        list_member *member =
            table_find(&self->by_name, hash_text(spec->name) + used.packed, has_path, spec->name);
        if (!member || member->is_used)
            continue;
        member->is_used = true;
        if (member->stage == MEMBER_OFFERED)
            list_append(&self->used, &member->in_list);
        if (self->pace == LIST_EVICTED)
            self->pace = LIST_WALKING;
        wake(self);
    }
}

/* An offer counts only in its generation. What has not changed comes back from the cache. */
void load_lists_use_snapshot(client *client) {
    LIST_EACH (link, &client->load_lists) {
        load_list *self = CONTAINER_OF(link, load_list, in_client);
        if (self->pace == LIST_CLOSING)
            continue;
        self->stale_count = self->count;
        self->next = self->first;
        self->pace = LIST_WALKING;
        wake(self);
    }
}

/* Each asset is a member once. False is out of memory. */
static bool add_members(load_list *self, const char *records, size_t record_count) {
    if (!table_reserve(&self->by_name, record_count))
        return false;
    for (const char *record = records; record_count-- > 0; record += strlen(record) + 1) {
        recipe recipe;
        const char *path = record_read(record, &recipe);
        uint64_t hash = hash_text(path) + recipe.packed;
        if (table_find(&self->by_name, hash, has_path, path))
            continue;
        list_member *added = &self->members[self->count++];
        *added = (list_member){.owner = self, .path = path, .recipe = recipe};
        if (!table_add(&self->by_name, hash, added))
            return false;
    }
    self->stage_counts[MEMBER_MISSING] = self->count;
    return true;
}

static void free_list(load_list *self) {
    account_refund(store_of(self), &self->client->account, self->heap_bytes);
    if (self->words)
        munmap((void *)self->words, self->count * sizeof *self->words);
    table_free(&self->by_name);
    free(self);
}

/* Returns NULL once it has failed the request. */
static load_list *create(request *own, const char *records, size_t size_bytes) {
    client *client = request_client(own);
    store *store = client->clients->store;
    size_t count = 0;
    for (size_t at = 0; at < size_bytes; at += strlen(records + at) + 1)
        count++;
    size_t own_bytes = sizeof(load_list) + count * sizeof(list_member) + size_bytes;
    load_list *made = malloc(own_bytes);
    if (!made) {
        lease_fail(store, &own->lease, ASSETD_NO_MEMORY, NULL);
        return NULL;
    }
    *made = (load_list){.own = own,
                        .client = client,
                        .heap_bytes = own_bytes + count * (SLOT_HEAP_BYTES + sizeof *made->words),
                        .window = MOST_STARTING,
                        .has_words_unsent = count > 0};
    account_charge(store, &client->account, made->heap_bytes);
    limit passed = leases_fit_heap(store, &client->account);
    if (passed)
        lease_refuse(store, &own->lease, passed);
    else if (count > 0 &&
             !add_members(made, memcpy(&made->members[count], records, size_bytes), count))
        lease_fail(store, &own->lease, ASSETD_NO_MEMORY, NULL);
    else
        return made;
    free_list(made);
    return NULL;
}

void load_list_open(request *own, uint64_t first) {
    client *client = request_client(own);
    const char *records = NULL;
    size_t size_bytes = 0;
    error error;
    bool allowed =
        client->load_list_count < MOST_LISTS ||
        FAIL(&error, ASSETD_LIMIT, "%.1024s: a client can hold %d load lists; release one",
             request_text(own), MOST_LISTS);
    if (!allowed || !manifest_load_list(client->space->snapshot->manifest, request_text(own),
                                        &records, &size_bytes, &error)) {
        lease_fail(client->clients->store, &own->lease, error.status, error.text);
        return;
    }
    load_list *self = own->load_list = create(own, records, size_bytes);
    if (!self)
        return;
    self->first = self->next = (size_t)MIN(first, self->count);
    list_init(&self->loading);
    list_init(&self->loaded);
    list_init(&self->used);
    list_append(&client->load_lists, &self->in_client);
    client->load_list_count++;
    wake(self);
}

void load_list_close(load_list *self) {
    if (self->pace != LIST_CLOSING)
        self->stale_count = self->count;
    self->pace = LIST_CLOSING;
    list_remove(&self->in_busy);
}

bool load_lists_close_step(client *client, bool closes_all) {
    size_t left = client->clients->store->settings.step_items;
    LIST_EACH (link, &client->load_lists) {
        load_list *self = CONTAINER_OF(link, load_list, in_client);
        if (closes_all)
            load_list_close(self);
        if (self->pace != LIST_CLOSING)
            continue;
        for (; left > 0 && self->stale_count > 0; left--)
            give_up(&self->members[--self->stale_count]);
        if (self->stale_count > 0)
            continue;
        list_remove(link);
        client->load_list_count--;
        request_destroy(self->own);
        free_list(self);
    }
    return left > 0;
}

/* Sealed, so that the client cannot cut it short under the daemon. If the system refuses any of
 * this, the list makes no offers, and each acquire takes a round trip. */
static bool write_words(load_list *self, connection *connection) {
    if (connection->out_bytes > 0)
        return false;
    size_t size_bytes = self->count * sizeof *self->words;
    int file = memfd_create("assetd-claims", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *words = MAP_FAILED;
    if (file >= 0 && posix_fallocate(file, 0, (off_t)size_bytes) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        words = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    message claims = {.type = MESSAGE_CLAIMS, .claims = {self->own->id, self->count}};
    if (words != MAP_FAILED && connection_send_descriptor(connection, &claims, file))
        self->words = words;
    else if (words != MAP_FAILED)
        munmap(words, size_bytes);
    if (file >= 0)
        close(file);
    self->has_words_unsent = connection->out_blocked;
    return !self->has_words_unsent;
}

static bool write_offer(list_member *member, connection *connection) {
    load_list *self = member->owner;
    request *held = member->request;
    if (!held->sent.offer) {
        message offer = {.type = MESSAGE_OFFER,
                         .offer = {.id = held->id,
                                   .list = self->own->id,
                                   .index = (uint32_t)index_of(member),
                                   .recipe = member->recipe}};
        if (!connection_put(connection, offer, request_text(held)))
            return false;
        self->words[index_of(member)] = offer_tag(held->id);
        held->sent.offer = true;
    }
    return answers_put_ready(connection, held);
}

bool load_lists_write(client *client, connection *connection) {
    LIST_EACH (link, &client->load_lists) {
        load_list *self = CONTAINER_OF(link, load_list, in_client);
        if (self->has_words_unsent && !write_words(self, connection))
            return false;
        while (!list_empty(&self->loaded)) {
            list_member *member = first_in(&self->loaded);
            if (self->words && !write_offer(member, connection))
                return false;
            list_remove(&member->in_list);
            if (member->is_used)
                list_append(&self->used, &member->in_list);
            set_stage(member, MEMBER_OFFERED);
            client->clients->has_list_due |= member->is_used || pending_count(self) == 0 ||
                                             pending_count(self) == MOST_PENDING - 1;
        }
    }
    return true;
}
