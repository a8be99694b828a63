/*
 * The open connections, and which of them to give up. Nobody is ever refused: when there are too
 * many, an old one makes room, so a flood cannot lock out a scraper, even from its own address.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"

#define MAX_CLIENTS 256
/* Those that were given up keep their place until the library has noticed. */
#define CLIENT_PLACES (MAX_CLIENTS + 32)
/* The most memory that answers may hold while they are being sent. */
#define MAX_ANSWER_BYTES ((size_t)2 << 20)

/* These are absolute: sending or reading a byte does not extend them. */
#define REQUEST_TIME (10 * SECOND)
#define ANSWER_TIME (30 * SECOND)
#define KEEP_ALIVE_TIME (330 * SECOND)

enum client_state {
    CLIENT_NONE,
    CLIENT_REQUESTING,
    CLIENT_RECEIVING,
    CLIENT_RESTING,
    CLIENT_GIVEN_UP,
};

struct client {
    enum client_state state;
    int socket;
    int64_t since_ns;
    const void *answer; /* only tells shared answers apart */
    size_t answer_size;
};

/* Starts zeroed. */
struct clients {
    unsigned end; /* no place from here on is in use */
    struct client places[CLIENT_PLACES];
};

/* NULL if there is no place, and the connection is then shut. The others accept that NULL. */
struct client *clients_add(struct clients *clients, int socket, int64_t now_ns);
void clients_remove(struct clients *clients, struct client *client);

void client_begin_request(struct client *client, int64_t now_ns);
void clients_begin_answer(struct clients *clients, struct client *client, const void *answer,
                          size_t size, int64_t now_ns);
void client_rest(struct client *client, int64_t now_ns);
/* Shuts the connection. Its descriptor stays open for the library to close. */
void client_give_up(struct client *client);

/* Gives up those that are late. Returns the next deadline, or INT64_MAX. */
int64_t clients_expire(struct clients *clients, int64_t now_ns);
/* How many are in the middle of a request or its answer. */
unsigned clients_busy(const struct clients *clients);
