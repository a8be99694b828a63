#include "exporter/http/syscalls.h"

#if WITH_SECCOMP

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base.h"

/* By name, since each architecture and C library has its own selection of these. */
/* clang-format off */
static const char *const allowed[] = {
    "accept", "accept4", "close", "shutdown", "getsockname", "getpeername", "getsockopt",
    "setsockopt", "read", "readv", "recv", "recvfrom", "recvmsg", "write", "writev", "send",
    "sendto", "sendmsg",
    "poll", "ppoll", "ppoll_time64", "epoll_ctl", "epoll_wait", "epoll_pwait", "restart_syscall",
    "brk", "munmap", "mremap", "madvise", "futex", "futex_time64",
    "clock_gettime", "clock_gettime64", "gettimeofday", "time",
    "nanosleep", "clock_nanosleep", "clock_nanosleep_time64",
    "getrandom", "getrusage", "getpid", "gettid",
    "rt_sigprocmask", "rt_sigreturn", "sigreturn", "exit", "exit_group",
};
/* clang-format on */

/* Allowed only if the bits of `mask` in one argument have this value. */
struct condition {
    const char *name;
    unsigned argument;
    uint32_t mask, value;
};

#define DESCRIPTOR_FLAGS(call)                                                                     \
    {call, 1, ~0u, F_GETFL}, {call, 1, ~0u, F_SETFL}, {call, 1, ~0u, F_GETFD},                     \
    {                                                                                              \
        call, 1, ~0u, F_SETFD                                                                      \
    }

static const struct condition conditional[] = {
    {"mmap", 2, PROT_EXEC, 0}, {"mmap2", 2, PROT_EXEC, 0},  {"mprotect", 2, PROT_EXEC, 0},
    DESCRIPTOR_FLAGS("fcntl"), DESCRIPTOR_FLAGS("fcntl64"),
};

/* Before Linux 3.17 there is no getrandom(), and GnuTLS opens /dev/urandom when it reseeds. */
static const struct condition reading_files[] = {
    {"open", 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {"openat", 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
};

static bool lacks_getrandom(void)
{
    return syscall(SYS_getrandom, NULL, 0, 0x1 /* GRND_NONBLOCK */) < 0 && errno == ENOSYS;
}

static int allow(scmp_filter_ctx filter, const struct condition *rules, size_t count)
{
    int error = 0;

    for (const struct condition *rule = rules; error == 0 && rule < rules + count; rule++) {
        struct scmp_arg_cmp test = {rule->argument, SCMP_CMP_MASKED_EQ, rule->mask, rule->value};
        int number = seccomp_syscall_resolve_name(rule->name);

        if (number != __NR_SCMP_ERROR)
            error = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, rule->mask != 0, &test);
    }
    return error;
}

int syscalls_confine(bool tls)
{
    /* With ENOSYS, a C library that tries a call newer than this list goes back to the old one. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    if (!filter)
        return -ENOMEM;

    int error = allow(filter, conditional, COUNT_OF(conditional));

    for (size_t i = 0; error == 0 && i < COUNT_OF(allowed); i++)
        error = allow(filter, &(struct condition){.name = allowed[i]}, 1);
    if (error == 0 && tls && lacks_getrandom())
        error = allow(filter, reading_files, COUNT_OF(reading_files));
    if (error == 0)
        error = seccomp_load(filter);
    seccomp_release(filter);
    return error;
}

#else

int syscalls_confine(bool tls)
{
    (void)tls;
    return 0;
}

#endif
