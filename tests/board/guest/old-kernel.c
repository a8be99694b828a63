/*
 * old-kernel COMMAND...: runs the command, and all that it starts, with the system calls, flags
 * and perf attributes that are newer than Linux 3.10 refused as that kernel refuses them. Refused
 * flags are printed. A filter cannot read memory, so a second process gives the verdicts.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define LAST_CALL __NR_finit_module
#define FIRST_ARM_CALL 0xf0000 /* cacheflush, set_tls and others that only 32-bit Arm has */
#define LAST_ARM_CALL 0xf0005
#define PERF_FLAG_BITS 23
#ifdef __NR_fcntl64
#define FCNTL __NR_fcntl64
#else
#define FCNTL __NR_fcntl
#endif

static int judge_attributes(const struct seccomp_notif *call)
{
    union {
        struct perf_event_attr attr;
        uint64_t words[64];
    } given = {0};
    struct iovec here = {&given, PERF_ATTR_SIZE_VER0}, there = here;

    memcpy(&there.iov_base, &call->data.args[0], sizeof(there.iov_base));
    if (process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) < 0)
        return EFAULT;
    here.iov_len = there.iov_len = given.attr.size;
    if (here.iov_len > sizeof(given) ||
        process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) < 0)
        return E2BIG;
    for (size_t i = PERF_ATTR_SIZE_VER3 / 8; i < sizeof(given) / 8; i++)
        if (given.words[i])
            return E2BIG;
    /* The flags follow read_format, and use_clockid is among those that came later. */
    if (given.words[offsetof(struct perf_event_attr, read_format) / 8 + 1] >> PERF_FLAG_BITS ||
        given.attr.clockid || given.attr.sample_type >= PERF_SAMPLE_IDENTIFIER ||
        given.attr.read_format >= 2 * PERF_FORMAT_GROUP)
        return EINVAL;
    return given.attr.type == PERF_TYPE_SOFTWARE && given.attr.config >= PERF_COUNT_SW_DUMMY
               ? ENOENT
               : 0;
}

/* The errno of Linux 3.10, or 0 if it knew the call. */
static int judge(const struct seccomp_notif *call)
{
    unsigned first = (unsigned)call->data.args[0], second = (unsigned)call->data.args[1];
    unsigned third = (unsigned)call->data.args[2];

    switch (call->data.nr) {
    case __NR_prctl:
        return first > PR_GET_TID_ADDRESS ? EINVAL : 0;
    case __NR_perf_event_open:
        return call->data.args[4] >= PERF_FLAG_FD_CLOEXEC ? EINVAL : judge_attributes(call);
    case __NR_ioctl:
        return _IOC_TYPE(second) == '$' && _IOC_NR(second) >= _IOC_NR(PERF_EVENT_IOC_ID) ? ENOTTY
                                                                                         : 0;
    case FCNTL:
        return (second >= F_OFD_GETLK && second <= F_OFD_SETLKW) || second > F_GETPIPE_SZ ? EINVAL
                                                                                          : 0;
    case __NR_openat:
        return (third & O_TMPFILE) == O_TMPFILE ? EISDIR : 0;
    case __NR_madvise:
        return third == MADV_FREE || third > MADV_DODUMP ? EINVAL : 0;
    default:
        return call->data.nr >= FIRST_ARM_CALL && call->data.nr <= LAST_ARM_CALL ? 0 : ENOSYS;
    }
}

/* Ends when the last process under the filter has. */
static void give_verdicts(int listener)
{
    struct pollfd watched = {.fd = listener, .events = POLLIN};

    while (poll(&watched, 1, -1) > 0 && watched.revents & POLLIN) {
        struct seccomp_notif call = {0};

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            continue;
        int error = judge(&call);
        struct seccomp_notif_resp verdict = {
            .id = call.id, .error = -error, .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};

        if (error && error != ENOSYS)
            dprintf(STDERR_FILENO, "old-kernel: call %d: %s\n", call.data.nr,
                    strerrorname_np(error));
        (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &verdict);
    }
}

#define RETURN_IF(test, number, action)                                                            \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define ASK_ABOUT(number) RETURN_IF(BPF_JEQ, number, SECCOMP_RET_USER_NOTIF)

static int install_filter(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        RETURN_IF(BPF_JGE, FIRST_ARM_CALL, SECCOMP_RET_USER_NOTIF),
        RETURN_IF(BPF_JGT, LAST_CALL, SECCOMP_RET_ERRNO | ENOSYS),
        ASK_ABOUT(__NR_prctl),
        ASK_ABOUT(__NR_perf_event_open),
        ASK_ABOUT(__NR_ioctl),
        ASK_ABOUT(FCNTL),
        ASK_ABOUT(__NR_openat),
        ASK_ABOUT(__NR_madvise),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(filter[0]), filter};

    /* A signal must not cut short a call that the real kernel would have finished. */
    return (int)syscall(__NR_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                        &program);
}

static bool filter_works(void)
{
    return syscall(__NR_getrandom, NULL, 0, 0) < 0 && errno == ENOSYS;
}

int main(int argc, char **argv)
{
    int channel[2], listener = -1;

    if (argc < 2 || pipe2(channel, O_CLOEXEC) < 0) {
        dprintf(STDERR_FILENO, "usage: old-kernel COMMAND...\n");
        return 2;
    }
    /* The judge shares our descriptors until the exec, and is no child of the command. */
    long judge_pid = syscall(__NR_clone, CLONE_FILES | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (judge_pid == 0) {
        if (read(channel[0], &listener, sizeof(listener)) > 0 && listener >= 0)
            give_verdicts(listener);
        return 0;
    }
    if (judge_pid > 0)
        listener = install_filter();
    if (write(channel[1], &listener, sizeof(listener)) > 0 && listener >= 0 && filter_works())
        execvp(argv[1], argv + 1);
    perror("old-kernel");
    return 1;
}
