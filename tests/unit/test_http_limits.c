#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "exporter/http/peers.h"
#include "exporter/http/syscalls.h"

#define NO_SOCKET (-1)

static void each_state_has_an_absolute_deadline(void **state)
{
    struct peers peers = {0};
    struct peer *peer = peers_add(&peers, NO_SOCKET, SECOND);

    (void)state;
    peer_begin_request(peer, 9 * SECOND);
    assert_int_equal(peers_expire(&peers, 9 * SECOND), 11 * SECOND);
    peers_begin_answer(&peers, peer, &peers, 1, 10 * SECOND);
    assert_int_equal(peers_expire(&peers, 11 * SECOND), 40 * SECOND);
    peer_rest(peer, 20 * SECOND);
    assert_int_equal(peers_expire(&peers, 80 * SECOND), 350 * SECOND);
    peer_begin_request(peer, 80 * SECOND);
    assert_int_equal(peers_expire(&peers, 90 * SECOND), INT64_MAX);
    peer_rest(peer, 91 * SECOND);
    assert_int_equal(peer->state, PEER_GIVEN_UP);
}

static void reap(struct peers *peers)
{
    for (unsigned i = 0; i < PEER_PLACES; i++)
        if (peers->places[i].state == PEER_GIVEN_UP)
            peers_remove(peers, &peers->places[i]);
}

static void a_flood_displaces_only_its_own_kind(void **state)
{
    (void)state;
    for (int flood_rests = 0; flood_rests < 2; flood_rests++) {
        struct peers peers = {0};
        struct peer *scraper = peers_add(&peers, NO_SOCKET, 0);

        if (!flood_rests)
            peer_rest(scraper, 0);
        for (int64_t now = 1; now < 1000; now++) {
            struct peer *peer = peers_add(&peers, NO_SOCKET, now);

            assert_non_null(peer);
            if (flood_rests)
                peer_rest(peer, now);
            assert_int_not_equal(scraper->state, PEER_GIVEN_UP);
            reap(&peers);
        }
    }
}

static void a_shared_answer_counts_once_against_the_cap(void **state)
{
    struct peers peers = {0};
    char answers[3] = "";

    (void)state;
    for (int i = 0; i < 100; i++)
        peers_begin_answer(&peers, peers_add(&peers, NO_SOCKET, i), &answers[i / 50],
                           MAX_ANSWER_BYTES / 2, i);
    assert_int_equal(peers.places[0].state, PEER_RECEIVING);
    peers_begin_answer(&peers, peers_add(&peers, NO_SOCKET, 100), &answers[2], 1, 100);
    for (int i = 0; i <= 100; i++)
        assert_int_equal(peers.places[i].state, i < 50 ? PEER_GIVEN_UP : PEER_RECEIVING);
}

#if WITH_SECCOMP
static bool is_refused(long result)
{
    return result == -1 && errno == ENOSYS;
}

/* The number of the first check that fails. */
static int check_confinement(void)
{
    const struct timespec pause = {0, 1};

    if (syscalls_confine(false) < 0)
        return 1;
    if (!is_refused(open("Makefile", O_RDONLY)))
        return 2;
    if (!is_refused(socket(AF_INET, SOCK_STREAM, 0)))
        return 3;
    if (!is_refused(syscall(SYS_kill, getpid(), 0)))
        return 4;
    if (!is_refused(execl("/nonexistent", "nonexistent", (char *)NULL)))
        return 5;
    if (!is_refused((long)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)))
        return 6;
    return nanosleep(&pause, NULL) == 0 ? 0 : 7;
}

static void a_confined_process_can_open_and_run_nothing(void **state)
{
    pid_t child = fork();
    int status;

    (void)state;
    /* A sanitizer's own way out needs calls that are refused. */
    if (child == 0)
        (void)syscall(SYS_exit_group, check_confinement());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_has_an_absolute_deadline),
        cmocka_unit_test(a_flood_displaces_only_its_own_kind),
        cmocka_unit_test(a_shared_answer_counts_once_against_the_cap),
#if WITH_SECCOMP
        cmocka_unit_test(a_confined_process_can_open_and_run_nothing),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
