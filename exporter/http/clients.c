#include "exporter/http/clients.h"

#include <sys/socket.h>

#include "common/base.h"

#define STATE(state) (1u << (state))
#define BUSY (STATE(CLIENT_REQUESTING) | STATE(CLIENT_RECEIVING))
#define LIVE (BUSY | STATE(CLIENT_RESTING))

static bool is_in(const struct client *client, unsigned states)
{
    return client && (STATE(client->state) & states);
}

static unsigned count(const struct clients *clients, unsigned states)
{
    unsigned found = 0;

    for (unsigned i = 0; i < clients->end; i++)
        found += is_in(&clients->places[i], states);
    return found;
}

static struct client *oldest(struct clients *clients, unsigned states)
{
    struct client *found = NULL;

    for (unsigned i = 0; i < clients->end; i++) {
        struct client *client = &clients->places[i];

        if (is_in(client, states) && (!found || client->since_ns < found->since_ns))
            found = client;
    }
    return found;
}

static void enter(struct client *client, enum client_state state, int64_t now_ns)
{
    *client = (struct client){.state = state, .socket = client->socket, .since_ns = now_ns};
}

void client_give_up(struct client *client)
{
    /* Without this the kernel would go on holding an answer that is never read. */
    static const struct linger discard = {.l_onoff = 1, .l_linger = 0};

    if (!is_in(client, LIVE))
        return;
    (void)setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &discard, sizeof(discard));
    (void)shutdown(client->socket, SHUT_RDWR);
    enter(client, CLIENT_GIVEN_UP, 0);
}

/* From the larger crowd, so that a flood of either kind displaces only its own. */
static void make_room(struct clients *clients)
{
    if (count(clients, LIVE) < MAX_CLIENTS)
        return;
    client_give_up(
        oldest(clients, clients_busy(clients) >= MAX_CLIENTS / 2 ? BUSY : STATE(CLIENT_RESTING)));
}

struct client *clients_add(struct clients *clients, int socket, int64_t now_ns)
{
    make_room(clients);
    for (unsigned i = 0; i < CLIENT_PLACES; i++) {
        struct client *client = &clients->places[i];

        if (client->state != CLIENT_NONE)
            continue;
        client->socket = socket;
        enter(client, CLIENT_REQUESTING, now_ns);
        clients->end = GREATER(clients->end, i + 1);
        return client;
    }
    (void)shutdown(socket, SHUT_RDWR);
    return NULL;
}

void clients_remove(struct clients *clients, struct client *client)
{
    if (client)
        enter(client, CLIENT_NONE, 0);
    while (clients->end > 0 && clients->places[clients->end - 1].state == CLIENT_NONE)
        clients->end--;
}

void client_begin_request(struct client *client, int64_t now_ns)
{
    if (is_in(client, STATE(CLIENT_RESTING)))
        enter(client, CLIENT_REQUESTING, now_ns);
}

void client_rest(struct client *client, int64_t now_ns)
{
    if (is_in(client, BUSY))
        enter(client, CLIENT_RESTING, now_ns);
}

static bool is_sent_before(const struct clients *clients, unsigned end, const void *answer)
{
    for (unsigned i = 0; i < end; i++)
        if (clients->places[i].answer == answer)
            return true;
    return false;
}

static size_t answer_bytes(const struct clients *clients)
{
    size_t bytes = 0;

    for (unsigned i = 0; i < clients->end; i++) {
        const struct client *client = &clients->places[i];

        if (client->answer && !is_sent_before(clients, i, client->answer))
            bytes += client->answer_size;
    }
    return bytes;
}

void clients_begin_answer(struct clients *clients, struct client *client, const void *answer,
                          size_t size, int64_t now_ns)
{
    if (!is_in(client, LIVE))
        return;
    if (!is_sent_before(clients, clients->end, answer)) {
        for (size_t held; (held = answer_bytes(clients)) > 0 && held + size > MAX_ANSWER_BYTES;)
            client_give_up(oldest(clients, STATE(CLIENT_RECEIVING)));
    }
    enter(client, CLIENT_RECEIVING, now_ns);
    client->answer = answer;
    client->answer_size = size;
}

int64_t clients_expire(struct clients *clients, int64_t now_ns)
{
    static const int64_t allowed[] = {
        [CLIENT_REQUESTING] = REQUEST_TIME,
        [CLIENT_RECEIVING] = ANSWER_TIME,
        [CLIENT_RESTING] = KEEP_ALIVE_TIME,
    };
    int64_t next = INT64_MAX;

    for (unsigned i = 0; i < clients->end; i++) {
        struct client *client = &clients->places[i];

        if (!is_in(client, LIVE))
            continue;

        int64_t deadline = client->since_ns + allowed[client->state];

        if (deadline <= now_ns)
            client_give_up(client);
        else
            next = LESSER(next, deadline);
    }
    return next;
}

unsigned clients_busy(const struct clients *clients)
{
    return count(clients, BUSY);
}
