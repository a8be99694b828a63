/* The back end that answers from a capture. Its clock is the board's, and goes back at each loop.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "collectors/kernel/capture.h"
#include "collectors/kernel/capture_settings.h"

#define PERF_HEADER_SIZE 8
#define PERF_HEADER_LENGTH_AT 6

/* How far the answers to one question have been given out. */
struct cursor {
    uint32_t next;
    uint32_t ring_bytes_taken;
};

struct replay {
    struct kernel kernel;
    pthread_mutex_t lock;
    uint8_t *bytes;
    struct capture capture;
    struct cursor *cursors;
    uint32_t pass;
    bool started;
    int64_t now_ns;
};

static struct cursor *cursor_of(struct replay *replay, const struct capture_question *question)
{
    return &replay->cursors[question - replay->capture.questions];
}

/* What the kernel gives only once: to repeat it would count it twice. */
static bool is_increment(const struct kernel_call *call)
{
    switch (call->operation) {
    case KERNEL_READ_RING:
    case KERNEL_VIEW:
    case KERNEL_POLL:
        return true;
    case KERNEL_READ_BYTES:
        return call->source->kind != SOURCE_PERF;
    case KERNEL_IOCTL:
        return call->ioctl->is_increment;
    default:
        return false;
    }
}

/* A stream can be empty, but a dump that is asked for is expected to be there. */
static bool is_dump(const struct kernel_call *call)
{
    return call->operation == KERNEL_IOCTL || call->operation == KERNEL_VIEW;
}

/* A collector that was slow on the board got this pass's dump only during the next. */
static bool dump_came_late(const struct replay *replay, const struct capture_question *question,
                           uint32_t next)
{
    return question->places[next].pass == replay->pass + 1 &&
           (next == 0 || question->places[next - 1].pass < replay->pass);
}

/* The oldest that has not been given out, passing over earlier passes' "nothing yet". */
static bool take_increment(struct replay *replay, const struct capture_question *question,
                           bool dump, struct capture_answer *answer)
{
    struct cursor *cursor = cursor_of(replay, question);

    while (cursor->next < question->count) {
        struct answer_place place = question->places[cursor->next];

        if (place.pass > replay->pass && !(dump && dump_came_late(replay, question, cursor->next)))
            break;
        cursor->next++;
        *answer = capture_answer_at(&replay->capture, place);
        bool nothing = answer->size == 0 && (answer->result == 0 || answer->result == -EAGAIN);
        if (place.pass >= replay->pass || !nothing)
            return true;
    }
    return false;
}

/* The next of this pass, or else the latest. False if the first lies in a later pass. */
static bool take_state(struct replay *replay, const struct capture_question *question,
                       struct capture_answer *answer)
{
    struct cursor *cursor = cursor_of(replay, question);

    while (cursor->next < question->count && question->places[cursor->next].pass <= replay->pass)
        if (question->places[cursor->next++].pass == replay->pass)
            break;
    *answer = capture_answer_at(&replay->capture, question->places[GREATER(cursor->next, 1) - 1]);
    return cursor->next > 0;
}

/* As many whole perf records as fit. The rest of the answer is put back for the next call. */
static ssize_t give_ring(struct cursor *cursor, struct capture_answer answer,
                         struct kernel_call *call)
{
    const uint8_t *start = answer.bytes + cursor->ring_bytes_taken;
    size_t left = answer.size - cursor->ring_bytes_taken, size = left <= call->capacity ? left : 0;

    while (left - size >= PERF_HEADER_SIZE) {
        size_t length = (size_t)get_le(start + size + PERF_HEADER_LENGTH_AT, 2);

        if (length == 0 || length > call->capacity - size)
            break;
        size += length;
    }
    memcpy(call->answer, start, size);
    bool more = size > 0 && size < left;
    cursor->ring_bytes_taken = more ? cursor->ring_bytes_taken + (uint32_t)size : 0;
    cursor->next -= more;
    return size > 0 || left == 0 ? (ssize_t)size : -EOVERFLOW;
}

static ssize_t give_ioctl(struct capture_answer answer, const struct ioctl_request *request)
{
    if (answer.size < 4 || get_le(answer.bytes, 4) > answer.size - 4)
        return -EBADMSG;
    size_t argument_size = (size_t)get_le(answer.bytes, 4);
    const uint8_t *argument = answer.bytes + 4;

    if (request->argument)
        memcpy(request->argument, argument, LESSER(argument_size, request->argument_size));
    if (request->buffer) {
        size_t size = LESSER(answer.size - 4 - argument_size, request->buffer_size);
        size_t used = request->answer_size ? request->answer_size : request->buffer_size;

        memcpy(request->buffer, argument + argument_size, size);
        used = LESSER(used, request->buffer_size);
        memset((uint8_t *)request->buffer + size, 0, used - LESSER(size, used));
    }
    return answer.result;
}

/* A record can start at any byte, and callers read a view as words, so they get a copy. */
static ssize_t give_view(struct capture_answer answer, struct kernel_call *call)
{
    struct source *source = call->source;

    if (answer.size < call->capacity)
        return -EBADMSG;
    if (source->mapping_size <= call->capacity) {
        void *larger = realloc(source->mapping, call->capacity + 1);

        if (!larger)
            return -ENOMEM;
        source->mapping = larger;
        source->mapping_size = call->capacity + 1;
    }
    call->view = memcpy(source->mapping, answer.bytes, call->capacity);
    return answer.result;
}

static ssize_t give(struct cursor *cursor, struct capture_answer answer, struct kernel_call *call)
{
    if (answer.result < 0)
        return answer.result;
    if (call->operation == KERNEL_IOCTL)
        return give_ioctl(answer, call->ioctl);
    if (call->operation == KERNEL_VIEW)
        return give_view(answer, call);
    if (call->operation == KERNEL_READ_RING)
        return give_ring(cursor, answer, call);
    if (!call->answer)
        return answer.result;
    if (answer.size > call->capacity)
        return -EOVERFLOW;
    memcpy(call->answer, answer.bytes, answer.size);
    return (ssize_t)answer.size;
}

/* A file that the recording release only looked at can be kept open by a later one. */
static ssize_t open_unopened(const struct replay *replay, const struct kernel_call *call)
{
    struct kernel_call look = *call;
    char text[CAPTURE_QUESTION_SIZE];

    look.operation = KERNEL_READ;
    capture_question_of(&look, text);
    const struct capture_question *question = capture_find(&replay->capture, text);
    for (uint32_t i = 0; question && i < question->count; i++)
        if (capture_answer_at(&replay->capture, question->places[i]).result >= 0)
            return 0;
    return -ENOENT;
}

static ssize_t answer_unknown(const struct replay *replay, const struct kernel_call *call)
{
    if (call->operation == KERNEL_OPEN)
        return open_unopened(replay, call);
    /* Processes without a GPU are left out of a capture. */
    return call->operation == KERNEL_GPU_DESCRIPTORS ? 0 : -ENOENT;
}

static ssize_t answer_question(struct replay *replay, const char *text, struct kernel_call *call)
{
    const struct capture_question *question = capture_find(&replay->capture, text);
    struct capture_answer answer;

    if (!question)
        return answer_unknown(replay, call);
    if (is_increment(call)) {
        if (!take_increment(replay, question, is_dump(call), &answer))
            return is_dump(call) ? -ENODATA : 0;
    } else if (!take_state(replay, question, &answer)) {
        if (call->operation == KERNEL_GPU_DESCRIPTORS)
            return 0;
        answer.time_ns = replay->now_ns;
    }
    call->time_ns = answer.time_ns;
    replay->now_ns = GREATER(replay->now_ns, answer.time_ns);
    return give(cursor_of(replay, question), answer, call);
}

static ssize_t replay_call(struct kernel *kernel, struct kernel_call *call)
{
    struct replay *replay = (struct replay *)kernel;
    char text[CAPTURE_QUESTION_SIZE];

    if (call->operation == KERNEL_CLOSE)
        free(call->source->mapping);
    pthread_mutex_lock(&replay->lock);
    call->time_ns = replay->now_ns;
    ssize_t result = capture_question_of(call, text) ? answer_question(replay, text, call) : 0;
    pthread_mutex_unlock(&replay->lock);
    return result;
}

static int64_t replay_now(struct kernel *kernel)
{
    struct replay *replay = (struct replay *)kernel;

    pthread_mutex_lock(&replay->lock);
    int64_t now_ns = replay->now_ns;
    pthread_mutex_unlock(&replay->lock);
    return now_ns;
}

static void replay_next_pass(struct kernel *kernel, struct pass *pass)
{
    struct replay *replay = (struct replay *)kernel;

    pthread_mutex_lock(&replay->lock);
    if (replay->started)
        replay->pass = (replay->pass + 1) % replay->capture.pass_count;
    *pass = replay->capture.passes[replay->pass];
    pass->rewound = replay->started && replay->pass == 0;
    if (pass->rewound)
        memset(replay->cursors, 0, replay->capture.question_count * sizeof(*replay->cursors));
    replay->now_ns = pass->rewound ? pass->time_ns : GREATER(replay->now_ns, pass->time_ns);
    replay->started = true;
    pthread_mutex_unlock(&replay->lock);
}

static void replay_free(struct kernel *kernel)
{
    struct replay *replay = (struct replay *)kernel;

    pthread_mutex_destroy(&replay->lock);
    capture_release(&replay->capture);
    free(replay->cursors);
    free(replay->bytes);
    free(replay);
}

static int prepare(struct replay *replay, size_t size, struct settings *settings,
                   const char **fault)
{
    int result = capture_parse(replay->bytes, size, &replay->capture, fault);

    if (result < 0)
        return result;
    replay->now_ns = replay->capture.passes[0].time_ns;
    replay->cursors = calloc(replay->capture.question_count + 1, sizeof(*replay->cursors));
    if (!replay->cursors)
        return -ENOMEM;
    *fault = "it was made with a setting that this mali-exporter does not take";
    return capture_dictate(&replay->capture, settings) ? 0 : -EBADMSG;
}

int replay_kernel_from_bytes(uint8_t *bytes, size_t size, struct settings *settings,
                             struct kernel **kernel, const char **fault)
{
    struct replay *replay = calloc(1, sizeof(*replay));

    *fault = "there is not enough memory";
    if (!replay) {
        free(bytes);
        return -ENOMEM;
    }
    replay->kernel = (struct kernel){
        .call = replay_call, .now = replay_now, .next_pass = replay_next_pass, .free = replay_free};
    replay->bytes = bytes;
    pthread_mutex_init(&replay->lock, NULL);
    int result = prepare(replay, size, settings, fault);
    if (result < 0)
        replay_free(&replay->kernel);
    else
        *kernel = &replay->kernel;
    return result;
}
