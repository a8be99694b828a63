/*
 * The back end that passes every call on and keeps the answers. They are written when their pass
 * is over, because only then is it known which of the processes that it listed use a GPU.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/kernel/capture.h"
#include "collectors/kernel/capture_privacy.h"
#include "collectors/kernel/capture_writer.h"
#include "common/log.h"

struct held_answer {
    struct held_answer *next;
    char question[CAPTURE_QUESTION_SIZE];
    struct capture_answer answer;
    _Alignas(uint64_t) uint8_t bytes[];
};

struct recorder {
    struct kernel kernel;
    struct kernel *inner;
    const char *path;
    pthread_mutex_t lock;
    /* The kernel and the command. A stuck collector can keep the kernel for longer. */
    unsigned owners;
    struct capture_writer *writer; /* NULL once finished */
    int error;
    struct privacy privacy;
    struct pass pass;
    unsigned passes;
    bool ended;
    struct held_answer *held, **held_end;
};

static size_t kept_buffer_size(const struct ioctl_request *request)
{
    if (!request->buffer)
        return 0;
    return request->answer_size ? LESSER(request->answer_size, request->buffer_size)
                                : request->buffer_size;
}

static size_t answer_size(const struct kernel_call *call, ssize_t result)
{
    if (result < 0)
        return 0;
    if (call->operation == KERNEL_IOCTL)
        return 4 + call->ioctl->argument_size + kept_buffer_size(call->ioctl);
    if (call->operation == KERNEL_VIEW)
        return call->capacity;
    return call->answer ? LESSER((size_t)result, call->capacity) : 0;
}

static size_t copy_clean(struct privacy *privacy, const struct kernel_call *call, uint8_t *out,
                         const void *bytes, size_t size)
{
    return bytes ? privacy_clean(privacy, call, memcpy(out, bytes, size), size) : 0;
}

/* The argument's size, the argument without our buffer's address, and the buffer. */
static size_t copy_ioctl(struct privacy *privacy, const struct kernel_call *call, uint8_t *out)
{
    const struct ioctl_request *request = call->ioctl;
    uint8_t *argument = out + 4;
    size_t size = copy_clean(privacy, call, argument, request->argument, request->argument_size);

    put_le(out, 4, size);
    if (request->buffer && request->pointer_offset + sizeof(uint64_t) <= size)
        memset(argument + request->pointer_offset, 0, sizeof(uint64_t));
    return 4 + size +
           copy_clean(privacy, call, argument + size, request->buffer, kept_buffer_size(request));
}

static void hold(struct recorder *recorder, const char *question, const struct kernel_call *call,
                 ssize_t result)
{
    size_t size = answer_size(call, result);
    struct held_answer *held = malloc(sizeof(*held) + size);

    if (!held) {
        recorder->error = -ENOMEM;
        return;
    }
    if (size > 0 && call->operation == KERNEL_IOCTL)
        size = copy_ioctl(&recorder->privacy, call, held->bytes);
    else if (size > 0)
        size = copy_clean(&recorder->privacy, call, held->bytes,
                          call->operation == KERNEL_VIEW ? call->view : call->answer, size);
    /* Where the result is the size of the answer, it would tell how much was taken out. */
    held->answer = (struct capture_answer){call->answer && result > 0 ? 0 : (int)result,
                                           call->time_ns, held->bytes, size};
    memcpy(held->question, question, strlen(question) + 1);
    held->next = NULL;
    *recorder->held_end = held;
    recorder->held_end = &held->next;
}

/* A replay writes nothing, so its first look at a switch must find what we set it to. */
static void forget_reads(struct recorder *recorder, const char *path)
{
    struct kernel_call look = {.operation = KERNEL_READ_PATH, .name = path};
    char question[CAPTURE_QUESTION_SIZE];

    capture_question_of(&look, question);
    for (recorder->held_end = &recorder->held; *recorder->held_end;) {
        struct held_answer *held = *recorder->held_end;

        if (strcmp(held->question, question) == 0) {
            *recorder->held_end = held->next;
            free(held);
        } else {
            recorder->held_end = &held->next;
        }
    }
}

static bool is_recording(const struct recorder *recorder)
{
    return recorder->writer && !recorder->error && !recorder->ended;
}

static void keep(struct recorder *recorder, const struct kernel_call *call, ssize_t result)
{
    char question[CAPTURE_QUESTION_SIZE];

    if (call->operation == KERNEL_WRITE && result >= 0)
        forget_reads(recorder, call->name);
    if (capture_question_of(call, question) && privacy_admits(&recorder->privacy, call, result))
        hold(recorder, question, call, result);
}

static ssize_t recorder_call(struct kernel *kernel, struct kernel_call *call)
{
    struct recorder *recorder = (struct recorder *)kernel;
    ssize_t result = recorder->inner->call(recorder->inner, call);

    if (!call->time_ns)
        call->time_ns = kernel_now(recorder->inner);
    pthread_mutex_lock(&recorder->lock);
    if (is_recording(recorder))
        keep(recorder, call, result);
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

static void drop_held(struct recorder *recorder)
{
    while (recorder->held) {
        struct held_answer *held = recorder->held;

        recorder->held = held->next;
        free(held);
    }
    recorder->held_end = &recorder->held;
}

static void report_failure(const char *path, int error)
{
    if (error == -E2BIG)
        log_error("%s has reached the limit of a capture, and ends here", path);
    else if (error == -ENODATA)
        log_error("%s was not written: no interval was sampled", path);
    else
        log_error("cannot write %s: %s", path, strerror(-error));
}

static void write_pass(struct recorder *recorder)
{
    capture_writer_begin_pass(recorder->writer, &recorder->pass);
    for (struct held_answer *held = recorder->held; held; held = held->next) {
        if (strcmp(held->question, "list /proc") == 0)
            held->answer.size =
                privacy_thin_processes(&recorder->privacy, held->bytes, held->answer.size);
        capture_writer_add(recorder->writer, held->question, &held->answer);
    }
    recorder->error = capture_writer_end_pass(recorder->writer);
    drop_held(recorder);
}

/* A pass after the last sample could be broken off by the stop, and would replay as a fault. */
static void recorder_begin_pass(struct kernel *kernel, const struct pass *pass)
{
    struct recorder *recorder = (struct recorder *)kernel;

    pthread_mutex_lock(&recorder->lock);
    recorder->ended |= recorder->passes > 1 && recorder->pass.forced;
    if (is_recording(recorder) && recorder->passes > 0)
        write_pass(recorder);
    if (!recorder->ended)
        recorder->pass = *pass;
    recorder->passes++;
    pthread_mutex_unlock(&recorder->lock);
}

static int64_t recorder_now(struct kernel *kernel)
{
    return kernel_now(((struct recorder *)kernel)->inner);
}

static void disown(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    bool last = --recorder->owners == 0;
    pthread_mutex_unlock(&recorder->lock);
    if (!last)
        return;
    drop_held(recorder);
    privacy_release(&recorder->privacy);
    pthread_mutex_destroy(&recorder->lock);
    kernel_free(recorder->inner);
    free(recorder);
}

static void recorder_free(struct kernel *kernel)
{
    disown((struct recorder *)kernel);
}

int recorder_new(const char *path, const struct settings *settings, struct kernel **kernel,
                 struct recorder **recorder)
{
    struct recorder *made = calloc(1, sizeof(*made));
    int result = made ? capture_writer_open(path, settings, &made->writer) : -ENOMEM;

    if (result < 0) {
        report_failure(path, result);
        free(made);
        return result;
    }
    made->kernel = (struct kernel){.call = recorder_call,
                                   .now = recorder_now,
                                   .begin_pass = recorder_begin_pass,
                                   .free = recorder_free};
    made->inner = *kernel;
    made->path = path;
    made->owners = 2;
    made->held_end = &made->held;
    pthread_mutex_init(&made->lock, NULL);
    *kernel = &made->kernel;
    *recorder = made;
    return 0;
}

bool recorder_has_ended(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    bool ended = !is_recording(recorder);
    pthread_mutex_unlock(&recorder->lock);
    return ended;
}

int recorder_finish(struct recorder *recorder, bool keep_last_pass)
{
    pthread_mutex_lock(&recorder->lock);
    if (keep_last_pass && recorder->passes > 0 && !recorder->error)
        write_pass(recorder);
    int closed = capture_writer_close(recorder->writer);
    int result = recorder->error ? recorder->error : closed;
    recorder->writer = NULL;
    pthread_mutex_unlock(&recorder->lock);
    if (result < 0)
        report_failure(recorder->path, result);
    disown(recorder);
    return result;
}
