#include "src/assets/state/waker.h"

#include "base/array.h"
#include "base/standard_descriptors.h"
#include "src/assets/state/client.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

_Static_assert(POLLIN == (int)EPOLLIN && POLLOUT == (int)EPOLLOUT, "one mask serves both");

#define UNWATCHED_POLL_NS (10 * NS_PER_MS)

static bool is_in_use(const assetd_client *client, const channel *channel) {
    return channel == &client->main
               ? client->state == CONNECTION_OPEN || client->state == CONNECTION_GREETING
               : client->state == CONNECTION_OPEN && client->stream_socket == STREAM_SOCKET_OPEN;
}

static bool has_work(const assetd_client *client, const channel *channel) {
    return is_in_use(client, channel) && (channel->in_cursor < channel->in_bytes ||
                                          (!channel->out_blocked && !list_empty(&channel->queue)));
}

static uint64_t connection_due_ns(const assetd_client *client) {
    if (client->old_mappings_busy || client->pins.taken || shared_index_is_due(client))
        return 0;
    if (client->state == CONNECTION_WAITING)
        return client->retry_ns;
    if (client->state != CONNECTION_OPEN)
        return NEVER_NS;
    if (has_work(client, &client->main) || has_work(client, &client->streams))
        return 0;
    return list_empty(&client->batch) ? NEVER_NS : client->batch_due_ns;
}

/* When a pump next has work that the socket will not announce: 0 for now, or NEVER_NS. */
static uint64_t next_due_ns(const assetd_client *client) {
    uint64_t due_ns = connection_due_ns(client);
    LIST_EACH (at, &client->tasks)
        due_ns = MIN(due_ns, CONTAINER_OF(at, pump_task, in_client)->due_ns);
    return due_ns;
}

/* Always for input too: the daemon stops reading a client that does not read. */
static struct pollfd poll_of(const assetd_client *client, const channel *channel) {
    if (!is_in_use(client, channel))
        return (struct pollfd){.fd = -1};
    return (struct pollfd){channel->socket, channel->out_blocked ? POLLIN | POLLOUT : POLLIN, 0};
}

void client_sleep(assetd_client *client, uint64_t deadline_ns) {
    uint64_t due_ns = next_due_ns(client), now_ns = stopwatch_now_ns();
    uint64_t until_ns = MIN(deadline_ns, due_ns);
    if (until_ns <= now_ns)
        return;
    struct pollfd watched[] = {poll_of(client, &client->main),
                               poll_of(client, &client->streams),
                               {client->waker.bell, POLLIN, 0}};
    struct timespec timeout = stopwatch_timespec(until_ns - now_ns);
    ppoll(watched, COUNT_OF(watched), until_ns == NEVER_NS ? NULL : &timeout, NULL);
}

static bool watch_socket(assetd_client *client, channel *channel) {
    uint32_t before = channel->watched_events;
    struct epoll_event event = {.events = (uint32_t)poll_of(client, channel).events};
    if (event.events == before)
        return true;
    int change = !before ? EPOLL_CTL_ADD : event.events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    if (epoll_ctl(client->waker.epoll, change, channel->socket, &event) != 0 && event.events)
        return false;
    channel->watched_events = event.events;
    return true;
}

void waker_update(assetd_client *client) {
    if (client->waker.epoll < 0 || client_is_forked(client))
        return;
    uint64_t due_ns = next_due_ns(client);
    /* If the kernel has no memory to watch the socket, the timer stands in until it has. */
    bool is_watched = watch_socket(client, &client->main);
    if ((!watch_socket(client, &client->streams) || !is_watched) && due_ns > 0)
        due_ns = stopwatch_now_ns() + UNWATCHED_POLL_NS;
    if (due_ns == client->waker.armed_ns)
        return;
    /* Setting a timer also clears it, and a time of zero stops it. */
    struct itimerspec when = {.it_value = stopwatch_timespec(due_ns == NEVER_NS ? 0 : due_ns + 1)};
    timerfd_settime(client->waker.timer, TFD_TIMER_ABSTIME, &when, NULL);
    client->waker.armed_ns = due_ns;
}

static bool watch_input(int epoll, int descriptor) {
    return epoll < 0 || descriptor < 0 ||
           epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) ==
               0;
}

bool waker_add_bell(client_waker *waker) {
    if (waker->bell >= 0)
        return true;
    int bell = above_standard_descriptors(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (bell >= 0 && watch_input(waker->epoll, bell))
        waker->bell = bell;
    else if (bell >= 0)
        close(bell);
    return waker->bell >= 0;
}

void waker_close(client_waker *waker) {
    if (waker->epoll >= 0)
        close(waker->epoll);
    if (waker->timer >= 0)
        close(waker->timer);
    waker->epoll = waker->timer = -1;
}

static bool open_set(client_waker *waker) {
    waker->armed_ns = NEVER_NS;
    return (waker->epoll = above_standard_descriptors(epoll_create1(EPOLL_CLOEXEC))) >= 0 &&
           (waker->timer = above_standard_descriptors(
                timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK))) >= 0 &&
           watch_input(waker->epoll, waker->timer) && watch_input(waker->epoll, waker->bell);
}

bool waker_begin_fork(const assetd_client *client, client_waker *spare) {
    return (client->waker.bell < 0 || waker_add_bell(spare)) &&
           (client->waker.epoll < 0 || open_set(spare));
}

void waker_end_fork(assetd_client *client, client_waker *spare, bool is_child) {
    if (is_child) {
        client_waker own = *spare;
        *spare = client->waker;
        if (own.epoll >= 0) { /* the game knows its number */
            spare->epoll = own.epoll;
            own.epoll = dup3(own.epoll, client->waker.epoll, O_CLOEXEC);
        }
        client->waker = own;
        client->main.watched_events = client->streams.watched_events = 0;
    }
    waker_close(spare);
    if (spare->bell >= 0)
        close(spare->bell);
}

int assetd_descriptor(assetd_client *client) {
    if (!client)
        return -1;
    if (client->waker.epoll >= 0)
        return client->waker.epoll;
    if (client_check_usable(client) != ASSETD_OK)
        return -1;
    if (!open_set(&client->waker)) {
        client_fail(client, ASSETD_IO, "cannot make a descriptor to wait on: %m");
        waker_close(&client->waker);
        return -1;
    }
    waker_update(client);
    return client->waker.epoll;
}
