#include "protocol/protocol.h"

#include "base/array.h"
#include "base/standard_descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bodies are copied as they lie");

typedef struct header {
    uint16_t type, body_bytes;
    uint32_t text_bytes;
} header;

#define BODY(name) sizeof(((message *)NULL)->name)
static const uint16_t body_sizes[MESSAGE_ADOPT + 1] = {
    [MESSAGE_HELLO] = BODY(hello),         [MESSAGE_ACQUIRE] = BODY(acquire),
    [MESSAGE_RELEASE] = BODY(lease),       [MESSAGE_RESCHEDULE] = BODY(acquire),
    [MESSAGE_BURST] = BODY(toggle),        [MESSAGE_QUERY] = BODY(query),
    [MESSAGE_POOL] = BODY(pool),           [MESSAGE_WORLD_OPEN] = BODY(world),
    [MESSAGE_WORLD_CLOSE] = BODY(world),   [MESSAGE_FOCUS] = BODY(focus),
    [MESSAGE_LEVEL] = BODY(toggle),        [MESSAGE_WORLD_APPLY] = BODY(apply),
    [MESSAGE_COPY] = BODY(copy),           [MESSAGE_WELCOME] = BODY(welcome),
    [MESSAGE_ERROR] = BODY(outcome),       [MESSAGE_PROGRESS] = BODY(progress),
    [MESSAGE_MEMBER] = BODY(place),        [MESSAGE_READY] = BODY(ready),
    [MESSAGE_FAILED] = BODY(outcome),      [MESSAGE_CHANGED] = BODY(lease),
    [MESSAGE_REPLY] = BODY(outcome),       [MESSAGE_RELOAD_FAILED] = BODY(outcome),
    [MESSAGE_CELL] = BODY(cell),           [MESSAGE_CELL_LEAVE] = BODY(lease),
    [MESSAGE_SETTLE] = BODY(settle),       [MESSAGE_INDEX] = BODY(index),
    [MESSAGE_OLD_PLACE] = BODY(old_place), [MESSAGE_CLAIMS] = BODY(claims),
    [MESSAGE_OFFER] = BODY(offer),         [MESSAGE_FILE] = BODY(file),
    [MESSAGE_KEPT] = BODY(lease),          [MESSAGE_DROP] = BODY(copy),
    [MESSAGE_FORK] = BODY(query),          [MESSAGE_FORKED] = BODY(outcome),
};
enum { BODY_OFFSET = offsetof(message, hello) };

static size_t body_size(unsigned type) {
    return type < COUNT_OF(body_sizes) ? body_sizes[type] : 0;
}

static uint64_t framed_bytes(uint64_t body_bytes, uint64_t text_bytes) {
    return sizeof(header) + body_bytes + text_bytes / 8 * 8 + 8;
}

size_t message_bytes(const message *message) {
    return (size_t)framed_bytes(body_size(message->type), message->text_bytes);
}

void message_write(const message *message, void *out) {
    header head = {(uint16_t)message->type, (uint16_t)body_size(message->type),
                   (uint32_t)message->text_bytes};
    char *at = out;
    memset(at + message_bytes(message) - 8, 0, 8);
    memcpy(at, &head, sizeof head);
    memcpy(at + sizeof head, (const char *)message + BODY_OFFSET, head.body_bytes);
    if (head.text_bytes > 0)
        memcpy(at + sizeof head + head.body_bytes, message->text, head.text_bytes);
}

bool message_read(const void *packet, size_t packet_bytes, size_t *cursor, message *message,
                  error *error) {
    const char *at = (const char *)packet + *cursor;
    size_t left_bytes = packet_bytes - *cursor;
    header head;
    if (left_bytes < sizeof head)
        return FAIL(error, ASSETD_PROTOCOL, "malformed packet: the header at byte %zu is cut short",
                    *cursor);
    memcpy(&head, at, sizeof head);
    uint64_t total_bytes = framed_bytes(head.body_bytes, head.text_bytes);
    if (head.body_bytes != body_size(head.type) || total_bytes > left_bytes)
        return FAIL(error, ASSETD_PROTOCOL,
                    "malformed packet: the sizes of the message at byte %zu do not fit", *cursor);
    const char *text = at + sizeof head + head.body_bytes;
    if (text[head.text_bytes] != '\0' ||
        (head.type != MESSAGE_REPLY && strlen(text) != head.text_bytes))
        return FAIL(error, ASSETD_PROTOCOL,
                    "malformed packet: the text of the message at byte %zu has the wrong length",
                    *cursor);
    memset(message, 0, sizeof *message);
    message->type = head.type;
    message->text = text;
    message->text_bytes = head.text_bytes;
    memcpy((char *)message + BODY_OFFSET, at + sizeof head, head.body_bytes);
    *cursor += (size_t)total_bytes;
    return true;
}

typedef union one_descriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} one_descriptor;

bool packet_send(int socket, const void *packet, size_t packet_bytes, int passed) {
    struct iovec data = {(void *)packet, packet_bytes};
    struct msghdr envelope = {.msg_iov = &data, .msg_iovlen = 1};
    one_descriptor control = {.bytes = {0}};
    if (passed >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof passed);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), &passed, sizeof passed);
        envelope.msg_control = &control;
        envelope.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &envelope, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static ssize_t receive_with_descriptor(int socket, void *packet, int *passed, int flags) {
    struct iovec data = {packet, PROTOCOL_PACKET_BYTES};
    one_descriptor control = {.bytes = {0}};
    /* Without the padding, so that the kernel cannot hand over a second descriptor. */
    struct msghdr envelope = {.msg_iov = &data,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof *passed)};
    *passed = -1;
    ssize_t size = recvmsg(socket, &envelope, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC | flags);
    if (size < 0)
        return size;
    if (control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof *passed)) {
        memcpy(passed, control.bytes + CMSG_LEN(0), sizeof *passed);
        *passed = above_standard_descriptors(*passed);
    } else if (envelope.msg_flags & MSG_CTRUNC) {
        errno = EMFILE;
        return -1;
    }
    return size;
}

ssize_t packet_receive(int socket, void *packet, int *passed) {
    ssize_t size = passed ? receive_with_descriptor(socket, packet, passed, 0)
                          : recv(socket, packet, PROTOCOL_PACKET_BYTES, MSG_DONTWAIT | MSG_TRUNC);
    if (size <= PROTOCOL_PACKET_BYTES)
        return size;
    if (passed && *passed >= 0) {
        close(*passed);
        *passed = -1;
    }
    errno = EMSGSIZE;
    return -1;
}

ssize_t packet_peek(int socket, void *packet, int *passed) {
    return receive_with_descriptor(socket, packet, passed, MSG_PEEK);
}

bool message_send(int socket, const message *message, int passed) {
    char packet[PROTOCOL_PACKET_BYTES];
    if (message_bytes(message) > sizeof packet) {
        errno = EMSGSIZE;
        return false;
    }
    message_write(message, packet);
    return packet_send(socket, packet, message_bytes(message), passed);
}

bool socket_hung_up(int socket, bool count_half_close) {
    struct pollfd watched = {.fd = socket, .events = count_half_close ? POLLRDHUP : 0};
    while (poll(&watched, 1, 0) < 0 && errno == EINTR)
        continue;
    return watched.revents != 0;
}

bool lock_arena(int descriptor) {
    return fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
}
