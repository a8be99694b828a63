#include "exporter/service/loans.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/text.h"

#define ANSWER_TIMEOUT_MS 5000

static bool set_address(struct sockaddr_un *address, const char *runtime_path)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return text_format(address->sun_path, sizeof(address->sun_path), "%s/" LOANS_FILE,
                       runtime_path);
}

static int new_socket(const char *runtime_path, struct sockaddr_un *address)
{
    if (!set_address(address, runtime_path))
        return -ENAMETOOLONG;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd < 0 ? -errno : fd;
}

static int close_with(int fd, int error)
{
    (void)close(fd);
    return error;
}

int loans_open(struct loans *loans, const char *runtime_path)
{
    struct sockaddr_un address;
    int fd = new_socket(runtime_path, &address);

    for (int i = 0; i < LOAN_DESCRIPTORS; i++)
        loans->watched[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (fd < 0)
        return fd;
    (void)unlink(address.sun_path);
    /* The file takes the socket's mode, so there is no moment at which others could connect. */
    if (fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, MAX_BORROWERS) < 0)
        return close_with(fd, -errno);
    loans->watched[0].fd = fd;
    return 0;
}

/* Returns the slot that the newcomer took, or NULL. */
static struct pollfd *admit(struct loans *loans)
{
    int fd = accept4(loans->watched[0].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0) {
        /* With no descriptor left the socket stays readable, and the caller would spin. */
        (void)poll(NULL, 0, errno == EAGAIN ? 0 : 100);
        return NULL;
    }
    for (int i = 1; i < LOAN_DESCRIPTORS; i++) {
        if (loans->watched[i].fd < 0) {
            loans->watched[i].fd = fd;
            return &loans->watched[i];
        }
    }
    (void)close(fd);
    return NULL;
}

void loans_serve(struct loans *loans, struct monitor *monitor)
{
    const struct pollfd *newcomer = loans->watched[0].revents ? admit(loans) : NULL;
    bool lent = false;

    for (struct pollfd *slot = loans->watched + 1; slot < loans->watched + LOAN_DESCRIPTORS;
         slot++) {
        /* A borrower says nothing, so any event is the end. */
        if (slot->revents && slot != newcomer)
            slot->fd = close_with(slot->fd, -1);
        lent |= slot->fd >= 0;
    }
    if (atomic_exchange(loans->lent, lent) != lent)
        monitor_flush(monitor);
    if (newcomer)
        (void)send(newcomer->fd, "", 1, MSG_NOSIGNAL);
}

void loans_close(struct loans *loans, const char *runtime_path)
{
    struct sockaddr_un address;

    if (!loans->watched || loans->watched[0].fd < 0)
        return;
    for (int i = 0; i < LOAN_DESCRIPTORS; i++)
        if (loans->watched[i].fd >= 0)
            (void)close(loans->watched[i].fd);
    (void)set_address(&address, runtime_path);
    (void)unlink(address.sun_path);
}

int loans_borrow(const char *runtime_path)
{
    struct sockaddr_un address;
    struct pollfd answer = {.fd = new_socket(runtime_path, &address), .events = POLLIN};
    char byte;

    if (answer.fd < 0)
        return answer.fd;
    if (connect(answer.fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return close_with(answer.fd, -errno);
    if (poll(&answer, 1, ANSWER_TIMEOUT_MS) != 1 || read(answer.fd, &byte, 1) != 1)
        return close_with(answer.fd, -ETIMEDOUT);
    return answer.fd;
}
