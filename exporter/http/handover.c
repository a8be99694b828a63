#include "exporter/http/handover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static int send_all(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);

        if (sent < 0 && errno != EINTR)
            return -errno;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return 0;
}

static int receive_all(int socket, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(socket, (char *)bytes + done, size - done, 0);

        if (received <= 0)
            return received < 0 ? -errno : -EPIPE;
        done += (size_t)received;
    }
    return 0;
}

int handover_send(int socket, const struct handover *handover, const struct secrets *secrets)
{
    int error = send_all(socket, handover, sizeof(*handover));

    for (unsigned i = 0; error == 0 && i < SECRET_COUNT; i++) {
        size_t size = secrets->text[i] ? strlen(secrets->text[i]) : 0;

        error = send_all(socket, &size, sizeof(size));
        if (error == 0)
            error = send_all(socket, secrets->text[i], size);
    }
    return error;
}

static int receive_secret(int socket, char **text)
{
    size_t size = 0;
    int error = receive_all(socket, &size, sizeof(size));

    if (error < 0 || size == 0)
        return error;
    if (size > MAX_SECRET_BYTES)
        return -EBADMSG;
    *text = calloc(1, size + 1);
    return *text ? receive_all(socket, *text, size) : -ENOMEM;
}

int handover_receive(int socket, struct handover *handover, struct secrets *secrets)
{
    int error = receive_all(socket, handover, sizeof(*handover));

    for (unsigned i = 0; error == 0 && i < SECRET_COUNT; i++)
        error = receive_secret(socket, &secrets->text[i]);
    if (error < 0)
        return error;
    handover->auth_user[sizeof(handover->auth_user) - 1] = '\0';
    return handover->listeners.count <= MAX_LISTENERS ? 0 : -EBADMSG;
}
