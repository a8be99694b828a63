#include "exporter/http/peers.h"

#include <sys/socket.h>

#include "common/base.h"

#define STATE(state) (1u << (state))
#define BUSY (STATE(PEER_REQUESTING) | STATE(PEER_RECEIVING))
#define LIVE (BUSY | STATE(PEER_RESTING))

static bool is_in(const struct peer *peer, unsigned states)
{
    return peer && (STATE(peer->state) & states);
}

static unsigned count(const struct peers *peers, unsigned states)
{
    unsigned found = 0;

    for (unsigned i = 0; i < peers->end; i++)
        found += is_in(&peers->places[i], states);
    return found;
}

static struct peer *oldest(struct peers *peers, unsigned states)
{
    struct peer *found = NULL;

    for (unsigned i = 0; i < peers->end; i++) {
        struct peer *peer = &peers->places[i];

        if (is_in(peer, states) && (!found || peer->since_ns < found->since_ns))
            found = peer;
    }
    return found;
}

static void enter(struct peer *peer, enum peer_state state, int64_t now_ns)
{
    *peer = (struct peer){.state = state, .socket = peer->socket, .since_ns = now_ns};
}

void peer_give_up(struct peer *peer)
{
    /* Without this the kernel would go on holding an answer that is never read. */
    static const struct linger discard = {.l_onoff = 1, .l_linger = 0};

    if (!is_in(peer, LIVE))
        return;
    (void)setsockopt(peer->socket, SOL_SOCKET, SO_LINGER, &discard, sizeof(discard));
    (void)shutdown(peer->socket, SHUT_RDWR);
    enter(peer, PEER_GIVEN_UP, 0);
}

/* From the larger crowd, so that a flood of either kind displaces only its own. */
static void make_room(struct peers *peers)
{
    if (count(peers, LIVE) < MAX_PEERS)
        return;
    peer_give_up(oldest(peers, count(peers, BUSY) >= MAX_PEERS / 2 ? BUSY : STATE(PEER_RESTING)));
}

struct peer *peers_add(struct peers *peers, int socket, int64_t now_ns)
{
    make_room(peers);
    for (unsigned i = 0; i < PEER_PLACES; i++) {
        struct peer *peer = &peers->places[i];

        if (peer->state != PEER_NONE)
            continue;
        peer->socket = socket;
        enter(peer, PEER_REQUESTING, now_ns);
        peers->end = GREATER(peers->end, i + 1);
        return peer;
    }
    (void)shutdown(socket, SHUT_RDWR);
    return NULL;
}

void peers_remove(struct peers *peers, struct peer *peer)
{
    if (peer)
        enter(peer, PEER_NONE, 0);
    while (peers->end > 0 && peers->places[peers->end - 1].state == PEER_NONE)
        peers->end--;
}

void peer_begin_request(struct peer *peer, int64_t now_ns)
{
    if (is_in(peer, STATE(PEER_RESTING)))
        enter(peer, PEER_REQUESTING, now_ns);
}

void peer_rest(struct peer *peer, int64_t now_ns)
{
    if (is_in(peer, BUSY))
        enter(peer, PEER_RESTING, now_ns);
}

static bool is_sent_before(const struct peers *peers, unsigned end, const void *answer)
{
    for (unsigned i = 0; i < end; i++)
        if (peers->places[i].answer == answer)
            return true;
    return false;
}

static size_t answer_bytes(const struct peers *peers)
{
    size_t bytes = 0;

    for (unsigned i = 0; i < peers->end; i++) {
        const struct peer *peer = &peers->places[i];

        if (peer->answer && !is_sent_before(peers, i, peer->answer))
            bytes += peer->answer_size;
    }
    return bytes;
}

void peers_begin_answer(struct peers *peers, struct peer *peer, const void *answer, size_t size,
                        int64_t now_ns)
{
    if (!is_in(peer, LIVE))
        return;
    if (!is_sent_before(peers, peers->end, answer)) {
        for (size_t held; (held = answer_bytes(peers)) > 0 && held + size > MAX_ANSWER_BYTES;)
            peer_give_up(oldest(peers, STATE(PEER_RECEIVING)));
    }
    enter(peer, PEER_RECEIVING, now_ns);
    peer->answer = answer;
    peer->answer_size = size;
}

int64_t peers_expire(struct peers *peers, int64_t now_ns)
{
    static const int64_t allowed[] = {
        [PEER_REQUESTING] = REQUEST_TIME,
        [PEER_RECEIVING] = ANSWER_TIME,
        [PEER_RESTING] = KEEP_ALIVE_TIME,
    };
    int64_t next = INT64_MAX;

    for (unsigned i = 0; i < peers->end; i++) {
        struct peer *peer = &peers->places[i];

        if (!is_in(peer, LIVE))
            continue;

        int64_t deadline = peer->since_ns + allowed[peer->state];

        if (deadline <= now_ns)
            peer_give_up(peer);
        else
            next = LESSER(next, deadline);
    }
    return next;
}
