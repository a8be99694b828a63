#include "collectors/apps/roster.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/apps/process.h"
#include "common/clock.h"
#include "common/text.h"

/* Beyond this, files are opened for each reading, to stay well under the usual limit of 1024. */
#define MAX_OPEN_SOURCES 256U
#define DESCRIPTORS_SIZE 16384
#define LONGEST_SERVICE_PAUSE (300 * SECOND)

static bool make_room(void *array_pointer, unsigned count, unsigned *capacity, size_t item_size)
{
    unsigned wider = GREATER(2 * *capacity, 4);
    void *array;

    if (count < *capacity)
        return true;
    memcpy((void *)&array, array_pointer, sizeof(array));
    array = wider <= MAX_CLIENTS ? realloc(array, wider * item_size) : NULL;
    if (!array)
        return false;
    memcpy(array_pointer, (void *)&array, sizeof(array));
    *capacity = wider;
    return true;
}

static void close_source(struct roster *roster, struct source **source)
{
    roster->open_sources -= *source != NULL;
    source_close(source);
}

/* Reads a process's fdinfo, or with a negative fd its stat. The file stays open if it can. */
static ssize_t read_kept(struct roster *roster, struct source **source, int pid, int fd, char *text,
                         size_t size)
{
    char path[48];

    if (*source)
        return source_read(*source, text, size);
    if (fd < 0)
        text_format(path, sizeof(path), "/proc/%d/stat", pid);
    else
        text_format(path, sizeof(path), "/proc/%d/fdinfo/%d", pid, fd);
    if (roster->open_sources == MAX_OPEN_SOURCES)
        return kernel_read(roster->kernel, text, size, "%s", path);
    int error = source_open(roster->kernel, source, SOURCE_ATTRIBUTE, "%s", path);
    if (error < 0)
        return error;
    roster->open_sources++;
    return source_read(*source, text, size);
}

static bool means_gone(ssize_t error)
{
    return error == -ENOENT || error == -ESRCH || error == -ENODEV || error == -EACCES;
}

struct holder *roster_holder(const struct roster *roster, int pid)
{
    for (unsigned i = 0; i < roster->holder_count; i++)
        if (roster->holders[i].process.pid == pid)
            return &roster->holders[i];
    return NULL;
}

/* Returns whether reading one of this process's files failed, and notes it if a lease did that. */
static bool look_failed(struct roster *roster, int pid, ssize_t result)
{
    if (result != -EAGAIN)
        return result < 0;
    for (unsigned i = 0; i < roster->leased_count; i++)
        if (roster->leased[i] == pid)
            return true;
    if (roster->leased_count < MAX_LEASED)
        roster->leased[roster->leased_count++] = pid;
    else
        roster->overflowed = true;
    return true;
}

/* One that owns nothing is not followed, so its pid may be another process's by now. */
static struct holder *admit_holder(struct roster *roster, int pid, int *error)
{
    struct holder *holder = roster_holder(roster, pid);
    struct process process;

    if (holder && holder->owned)
        return holder;
    *error = process_identify(roster->kernel, pid, &process);
    if (look_failed(roster, pid, *error) || process.pid == roster->own_pid)
        return NULL;
    holder = roster_holder(roster, process.pid);
    if (holder && holder->owned)
        return holder;
    if (!holder) {
        if (!make_room((void *)&roster->holders, roster->holder_count, &roster->holder_capacity,
                       sizeof(*holder))) {
            roster->overflowed = true;
            return NULL;
        }
        holder = &roster->holders[roster->holder_count++];
        *holder = (struct holder){0};
    }
    close_source(roster, &holder->stat);
    holder->process = process;
    holder->found_ns = kernel_now(roster->kernel);
    holder->service_ns = holder->found_ns + SECOND;
    return holder;
}

static void take_reading(struct roster *roster, struct client *client, const struct fdinfo *info,
                         bool from_zero)
{
    int64_t now_ns = kernel_now(roster->kernel);
    struct engine_rules rules = {
        .elapsed_ns = now_ns - client->read_ns, .from_zero = from_zero, .wraps = roster->wraps};

    engine_time_advance(&client->totals, info, &rules, &client->time);
    client->shows_time = client->totals.count > 0;
    client->read_ns = now_ns;
    client->memory_bytes = info->memory_bytes;
    client->shared_bytes = info->shared_bytes;
    client->current_hertz = info->current_hertz;
    client->top_hertz = info->top_hertz;
}

static bool is_unheard_of(const struct roster *roster, uint64_t id)
{
    for (unsigned i = 0; i < RECENTLY_LOST; i++)
        if (roster->lost_ids[i] == id)
            return false;
    return roster->counting && id > roster->forgotten_id;
}

static void add_client(struct roster *roster, struct holder *holder, int fd,
                       const struct fdinfo *info)
{
    if (!make_room((void *)&roster->clients, roster->client_count, &roster->client_capacity,
                   sizeof(*roster->clients))) {
        roster->overflowed = true;
        return;
    }
    struct client *client = &roster->clients[roster->client_count++];
    *client = (struct client){
        .has_id = info->has_id,
        .id = info->id,
        .mount = info->mount,
        .inode = info->inode,
        .pid = holder->process.pid,
        .fd = fd,
        .read_ns = roster->counting_ns,
    };
    holder->owned++;
    roster->arrivals++;
    take_reading(roster, client, info, is_unheard_of(roster, info->id));
}

/* Seat managers open devices for others and keep a copy. Otherwise the kernel may know the user. */
static int claim_of(const struct roster *roster, const struct process *process)
{
    static const char *const brokers[] = {"systemd", "systemd-logind", "elogind", "elogind-daemon",
                                          "seatd"};

    for (size_t i = 0; i < COUNT_OF(brokers); i++)
        if (strcmp(process->app, brokers[i]) == 0)
            return 0;
    return pids_occurrences(&roster->users, process->pid) > 0 ? 2 : 1;
}

static void contest(struct roster *roster, struct client *client, struct holder *holder, int fd)
{
    struct holder *owner = roster_holder(roster, client->pid);

    if (!owner || claim_of(roster, &holder->process) <= claim_of(roster, &owner->process))
        return;
    owner->owned--;
    holder->owned++;
    close_source(roster, &client->fdinfo);
    client->pid = holder->process.pid;
    client->fd = fd;
}

static int take_descriptor(struct roster *roster, struct holder *holder, int fd)
{
    int pid = holder->process.pid;
    char text[FDINFO_SIZE];
    struct fdinfo info;

    for (unsigned i = 0; i < roster->client_count; i++)
        if (roster->clients[i].pid == pid &&
            (roster->clients[i].fd == fd || !roster->clients[i].has_id))
            return 0;
    ssize_t length = kernel_read(roster->kernel, text, sizeof(text), "/proc/%d/fdinfo/%d", pid, fd);
    if (look_failed(roster, pid, length))
        return (int)length;
    int error = fdinfo_parse(text, &info);
    if (error < 0)
        return error;
    for (unsigned i = 0; info.has_id && i < roster->client_count; i++) {
        if (roster->clients[i].id == info.id) {
            contest(roster, &roster->clients[i], holder, fd);
            return 0;
        }
    }
    add_client(roster, holder, fd, &info);
    return 0;
}

int roster_look(struct roster *roster, int pid)
{
    char text[DESCRIPTORS_SIZE];
    struct holder *holder = roster_holder(roster, pid);
    int count = 0, error = 0;

    if (holder)
        holder->descriptors = 0;
    if (pid == roster->own_pid)
        return 0;
    ssize_t length = kernel_gpu_descriptors(roster->kernel, text, sizeof(text), pid);
    roster->overflowed |= length == -EOVERFLOW;
    if (length <= 0)
        return (int)length;
    for (const char *line = text; line; line = text_next_line(line)) {
        int fd = nodes_descriptor(&roster->nodes, line);

        if (fd < 0)
            continue;
        if (count++ == 0)
            holder = admit_holder(roster, pid, &error);
        if (holder) {
            int result = take_descriptor(roster, holder, fd);

            holder->descriptors = (unsigned)count;
            error = result < 0 ? result : error;
        }
    }
    return error < 0 ? error : count;
}

void roster_look_again(struct roster *roster)
{
    for (unsigned i = 0; i < roster->holder_count; i++)
        (void)roster_look(roster, roster->holders[i].process.pid);
}

/* False if the descriptor has been closed, or is another file by now. */
static bool read_client(struct roster *roster, struct client *client)
{
    char text[FDINFO_SIZE];
    struct fdinfo info;
    ssize_t length =
        read_kept(roster, &client->fdinfo, client->pid, client->fd, text, sizeof(text));
    bool after_gap = client->error < 0;

    client->error = length < 0 ? (int)length : fdinfo_parse(text, &info);
    /* Only another kind of file, such as an epoll set, has so much to say. */
    if (client->error < 0)
        return !means_gone(length) && length != -EOVERFLOW;
    if (info.has_id != client->has_id || info.id != client->id || info.mount != client->mount ||
        info.inode != client->inode)
        return false;
    take_reading(roster, client, &info, roster->time_always_on);
    client->time.inexact |= after_gap;
    return true;
}

/* False if it has gone. */
static bool read_owner(struct roster *roster, struct holder *holder)
{
    char text[PROCESS_STAT_SIZE];
    struct process process = holder->process;
    ssize_t length = read_kept(roster, &holder->stat, process.pid, -1, text, sizeof(text));
    int64_t now_ns = kernel_now(roster->kernel);

    if (length < 0 || process_parse_stat(text, &process) < 0) {
        holder->process.cpu_seconds = -1;
        return !means_gone(length);
    }
    if (process.start_ticks != holder->process.start_ticks)
        return false;
    if (now_ns >= holder->service_ns) {
        process_read_service(roster->kernel, &process);
        holder->service_ns = now_ns + LESSER(now_ns - holder->found_ns, LONGEST_SERVICE_PAUSE);
    }
    holder->process = process;
    return true;
}

static void lose_client(struct roster *roster, struct client *client, struct holder *owner)
{
    uint64_t *oldest = &roster->lost_ids[roster->next_lost++ % RECENTLY_LOST];

    roster->forgotten_id = GREATER(roster->forgotten_id, *oldest);
    *oldest = client->id;
    owner->owned--;
    owner->lost_one = true;
    close_source(roster, &client->fdinfo);
}

/* Those that still refuse are noted again, in places that have already been passed. */
static void look_at_leased(struct roster *roster)
{
    unsigned count = roster->leased_count;

    roster->leased_count = 0;
    for (unsigned i = 0; i < count; i++)
        (void)roster_look(roster, roster->leased[i]);
}

unsigned roster_read(struct roster *roster, bool fdinfo_too)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < roster->holder_count; i++) {
        struct holder *holder = &roster->holders[i];

        holder->lost_one = false;
        holder->gone = holder->owned > 0 && !read_owner(roster, holder);
    }
    for (unsigned i = 0; i < roster->client_count; i++) {
        struct client *client = &roster->clients[i];
        struct holder *owner = roster_holder(roster, client->pid);

        client->time = (struct engine_time){.engines = fdinfo_too ? 0 : client->time.engines};
        if (owner->gone || (fdinfo_too && !read_client(roster, client)))
            lose_client(roster, client, owner);
        else if (kept++ != i)
            roster->clients[kept - 1] = *client;
    }
    unsigned lost = roster->client_count - kept;
    roster->client_count = kept;
    /* The owner may have opened another in its place, and a sharer may hold it still. */
    for (unsigned i = 0; lost > 0 && i < roster->holder_count; i++)
        if (roster->holders[i].lost_one || roster->holders[i].owned == 0)
            (void)roster_look(roster, roster->holders[i].process.pid);
    look_at_leased(roster);
    return lost;
}

void roster_close_files(struct roster *roster)
{
    for (unsigned i = 0; i < roster->holder_count; i++)
        close_source(roster, &roster->holders[i].stat);
    for (unsigned i = 0; i < roster->client_count; i++)
        close_source(roster, &roster->clients[i].fdinfo);
}

void roster_tidy(struct roster *roster)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < roster->holder_count; i++) {
        struct holder *holder = &roster->holders[i];

        if (holder->owned == 0)
            close_source(roster, &holder->stat);
        if ((holder->owned > 0 || holder->descriptors > 0) && kept++ != i)
            roster->holders[kept - 1] = *holder;
    }
    roster->holder_count = kept;
}

void roster_free(struct roster *roster)
{
    roster_close_files(roster);
    free(roster->holders);
    free(roster->clients);
    pids_free(&roster->users);
}
