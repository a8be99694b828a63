/*
 * The clients of one DRM device that have been found, and the processes that hold them. A client
 * is one opening of the device. Several processes can hold it; its use goes to one, the owner.
 */
#pragma once

#include "collectors/apps/engine_time.h"
#include "collectors/apps/nodes.h"
#include "collectors/apps/pids.h"

#define MAX_CLIENTS 1024U
#define RECENTLY_LOST 64U
#define MAX_LEASED 16U

struct holder {
    struct process process;
    struct source *stat;
    unsigned descriptors; /* on this device, at the last look */
    unsigned owned;
    bool gone, lost_one; /* in the latest roster_read() */
    int64_t found_ns, service_ns;
};

struct client {
    bool has_id; /* without ids, all that a process has open is taken for one client */
    uint64_t id, mount, inode;
    int pid, fd;
    struct source *fdinfo;
    int error; /* of the latest reading */
    int64_t read_ns;
    struct engine_totals totals;
    bool shows_time;
    struct engine_time time; /* since the reading before */
    double memory_bytes, shared_bytes, current_hertz, top_hertz;
};

struct roster {
    struct kernel *kernel;
    struct nodes nodes;
    struct pids users; /* those that the kernel names as using the device, if it does */
    int own_pid;
    bool wraps;
    bool time_always_on; /* so a time key that appears has begun at zero */
    bool counting;       /* false until the clients from before us have been found */
    int64_t counting_ns;
    unsigned arrivals; /* how many clients were ever found */
    bool overflowed;
    int leased[MAX_LEASED]; /* users of the device that keep us out of their /proc files */
    unsigned leased_count;

    struct holder *holders;
    struct client *clients;
    unsigned holder_count, holder_capacity, client_count, client_capacity;
    unsigned open_sources;
    /* A client that is found again in another process must not count from zero again. */
    uint64_t lost_ids[RECENTLY_LOST], forgotten_id;
    unsigned next_lost;
};

/*
 * Takes in the clients that a process or thread holds. Returns its descriptors on the device, or an
 * error if any of them could not be taken in.
 */
int roster_look(struct roster *roster, int pid);
/* Looks again at those that are known, for the clients that they have opened since. */
void roster_look_again(struct roster *roster);
/* Reads every owner and its clients. Returns how many clients have gone. */
unsigned roster_read(struct roster *roster, bool fdinfo_too);
/* Closes the files that are kept open, so that the next reading goes by name. */
void roster_close_files(struct roster *roster);
/* Forgets the processes that hold nothing. */
void roster_tidy(struct roster *roster);
struct holder *roster_holder(const struct roster *roster, int pid);
void roster_free(struct roster *roster);
