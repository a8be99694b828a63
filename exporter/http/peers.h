/*
 * The open connections, and which of them to give up. Nobody is ever refused: when there are too
 * many, an old one makes room, so a flood cannot lock out a scraper, even from its own address.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"

#define MAX_PEERS 256
/* Those that were given up keep their place until the library has noticed. */
#define PEER_PLACES (MAX_PEERS + 32)
/* The most memory that answers may hold while they are being sent. */
#define MAX_ANSWER_BYTES ((size_t)2 << 20)

/* These are absolute: sending or reading a byte does not extend them. */
#define REQUEST_TIME (10 * SECOND)
#define ANSWER_TIME (30 * SECOND)
#define KEEP_ALIVE_TIME (330 * SECOND)

enum peer_state {
    PEER_NONE,
    PEER_REQUESTING,
    PEER_RECEIVING,
    PEER_RESTING,
    PEER_GIVEN_UP,
};

struct peer {
    enum peer_state state;
    int socket;
    int64_t since_ns;
    const void *answer; /* only tells shared answers apart */
    size_t answer_size;
};

/* Starts zeroed. */
struct peers {
    unsigned end; /* no place from here on is in use */
    struct peer places[PEER_PLACES];
};

/* NULL if there is no place, and the connection is then shut. The others accept that NULL. */
struct peer *peers_add(struct peers *peers, int socket, int64_t now_ns);
void peers_remove(struct peers *peers, struct peer *peer);

void peer_begin_request(struct peer *peer, int64_t now_ns);
void peers_begin_answer(struct peers *peers, struct peer *peer, const void *answer, size_t size,
                        int64_t now_ns);
void peer_rest(struct peer *peer, int64_t now_ns);
/* Shuts the connection. Its descriptor stays open for the library to close. */
void peer_give_up(struct peer *peer);

/* Gives up those that are late. Returns the next deadline, or INT64_MAX. */
int64_t peers_expire(struct peers *peers, int64_t now_ns);
