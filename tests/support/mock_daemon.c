#include "support/mock_daemon.h"

#include "support/test.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int make_memory(const char *name, size_t size_bytes) {
    int file = memfd_create(name, MFD_CLOEXEC);
    REQUIRE(file >= 0 && ftruncate(file, (off_t)size_bytes) == 0);
    return file;
}

static void *map_memory(int file, size_t size_bytes) {
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static void make_arena(mock_daemon *mock) {
    mock->arena_file = make_memory("mock-arena", mock->arena_bytes);
    mock->arena = map_memory(mock->arena_file, mock->arena_bytes);
}

void mock_start(mock_daemon *mock, const char *path, size_t arena_bytes) {
    *mock = (mock_daemon){.path = path, .socket = -1, .arena_bytes = arena_bytes};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    mock->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    REQUIRE(bind(mock->listener, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(listen(mock->listener, 4) == 0);
    mock->counters_file = make_memory("mock-counters", sizeof(shared_counters));
    mock->counters = map_memory(mock->counters_file, sizeof(shared_counters));
    mock->counters->generation = 1;
    mock->counters->most_leases = UINT32_MAX;
    make_arena(mock);
}

static void *admit(void *argument) {
    mock_daemon *mock = argument;
    mock->socket = (int)TEMP_FAILURE_RETRY(accept4(mock->listener, NULL, NULL, SOCK_CLOEXEC));
    mock->packet_bytes = mock->cursor = 0;
    REQUIRE(mock->socket >= 0 &&
            TEMP_FAILURE_RETRY(poll(&(struct pollfd){mock->socket, POLLIN, 0}, 1, -1)) == 1);
    if (mock->answer) {
        /* With the greeting unread, the client sees a reset before it sees the answer. */
        mock_send(mock, *mock->answer);
        close(mock->socket);
        return NULL;
    }
    REQUIRE(mock_next(mock, NULL).type == MESSAGE_HELLO);
    message welcome = {.type = MESSAGE_WELCOME, .welcome.arena_bytes = mock->arena_bytes};
    REQUIRE(message_send(mock->socket, &welcome, mock->arena_file));
    /* A client that refuses the welcome may have hung up. */
    REQUIRE(message_send(mock->socket, &(message){.type = MESSAGE_COUNTERS}, mock->counters_file) ||
            errno == EPIPE || errno == ECONNRESET);
    return NULL;
}

assetd_status mock_connect(mock_daemon *mock, assetd_client **client) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, admit, mock) == 0);
    assetd_status status = assetd_connect(&(assetd_options){.socket = mock->path}, client);
    pthread_join(thread, NULL);
    return status;
}

void mock_die(mock_daemon *mock) {
    close(mock->socket);
    munmap(mock->arena, mock->arena_bytes);
    close(mock->arena_file);
    mock->socket = -1;
    make_arena(mock);
}

void mock_greet_again(mock_daemon *mock, assetd_client *client) {
    for (int wait_ms = 0; poll(&(struct pollfd){mock->listener, POLLIN, 0}, 1, wait_ms / 16) <= 0;
         wait_ms++)
        REQUIRE(assetd_pump(client, 0) == ASSETD_PENDING);
    admit(mock);
}

void mock_readmit(mock_daemon *mock, assetd_client *client) {
    mock_greet_again(mock, client);
    REQUIRE(assetd_pump(client, 0) == ASSETD_OK);
}

void mock_send(mock_daemon *mock, message message) {
    message.text_bytes = message.text ? strlen(message.text) : 0;
    REQUIRE(message_send(mock->socket, &message, -1));
}

void mock_send_index(mock_daemon *mock, uint64_t generation, size_t size_bytes) {
    int file = make_memory("mock-index", size_bytes);
    message index = {.type = MESSAGE_INDEX, .index = {generation, size_bytes}};
    REQUIRE(message_send(mock->socket, &index, size_bytes ? file : -1));
    close(file);
}

message mock_next(mock_daemon *mock, assetd_client *client) {
    message next = {.text = ""};
    error error;
    if (mock->cursor == mock->packet_bytes) {
        assetd_pump(client, 0);
        ssize_t size = packet_receive(mock->socket, mock->packet, NULL);
        if (size <= 0)
            return next;
        mock->packet_bytes = (size_t)size;
        mock->cursor = 0;
    }
    REQUIRE(message_read(mock->packet, mock->packet_bytes, &mock->cursor, &next, &error));
    return next;
}
