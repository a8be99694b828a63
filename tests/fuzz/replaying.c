#include "tests/fuzz/replaying.h"

#include <errno.h>

#include "collectors/kernel/capture.h"
#include "collectors/kernel/capture_format.h"
#include "common/log.h"
#include "common/text.h"
#include "exporter/core/monitor.h"
#include "exporter/http/exposition.h"

#define MOST_PASSES 16
#define PASSES_AFTER_LOOP 2
#define WINDOW 64
#define TRIES 200

struct watch {
    struct ledger *ledger;
    struct snapshot latest;
};

static void check(void *context, const struct snapshot *metrics,
                  const struct snapshot *private_rows)
{
    struct watch *watch = context;

    (void)private_rows;
    ledger_check(watch->ledger, metrics);
    snapshot_copy(&watch->latest, metrics);
}

static void step(struct monitor_plan *plan, unsigned passes)
{
    static struct watch watch;
    struct monitor *monitor = NULL;

    watch.ledger = ledger_new();
    watch.latest.header = (struct snapshot_header){0};
    plan->context = &watch;
    REQUIRE(monitor_new(plan, &monitor) == 0);
    for (unsigned pass = 0; pass < passes; pass++) {
        (void)monitor_step(monitor);
        if (pass + 1 + PASSES_AFTER_LOOP == passes)
            check_bodies(&watch.latest);
    }
    monitor_free(monitor);
    ledger_free(watch.ledger);
}

void replay_and_check(const uint8_t *bytes, size_t size, uint32_t collectors)
{
    struct settings settings;
    struct monitor_plan plan = {.env = {.settings = &settings, .replay = true}, .publish = check};
    struct capture capture;
    const char *fault = NULL;

    log_configure(LOG_LEVEL_ERROR, false);
    if (capture_parse(bytes, size, &capture, &fault) < 0) {
        REQUIRE(fault && *fault);
        return;
    }
    unsigned passes = LESSER(capture.pass_count, MOST_PASSES) + PASSES_AFTER_LOOP;
    capture_release(&capture);

    settings_set_defaults(&settings);
    for (int id = FIRST_OPTIONAL_COLLECTOR; id < COLLECTOR_COUNT; id++)
        settings.collector_on[id] = collectors & COLLECTOR_BIT(id);
    if (collectors == COLLECTOR_BIT(COLLECTOR_HWCNT))
        (void)text_copy(settings.hwcnt_raw, sizeof(settings.hwcnt_raw), "all");
    if (replay_kernel_from_bytes(copy_exactly(bytes, size), size, &settings, &plan.env.kernel,
                                 &fault) == 0)
        step(&plan, passes);
}

static size_t pick(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

/* The offset of its record, or 0 if there is none. */
static size_t pick_answer(const struct capture *capture, unsigned *seed, const char *const *words,
                          bool *is_text)
{
    for (int try = 0; try < TRIES && capture->question_count > 0; try++) {
        const struct capture_question *question =
            &capture->questions[pick(seed, capture->question_count)];

        for (const char *const *word = words; *word && question->count > 0; word++) {
            if (!strstr(question->text, *word))
                continue;
            struct answer_place place = question->places[pick(seed, question->count)];
            /* Most answers without bytes only say that a file is not there. */
            if (capture_answer_at(capture, place).size == 0 && pick(seed, 8) != 0)
                break;
            *is_text = !text_after(question->text, "ioctl") &&
                       !text_after(question->text, "view") && !text_after(question->text, "ring");
            return place.offset;
        }
    }
    return 0;
}

/* Returns its new size. `rest` bytes of the capture follow it, and then there is `room`. */
static size_t mutate_text(uint8_t *record, size_t size, size_t rest, size_t room)
{
    uint8_t *text = record + RECORD_HEAD_SIZE + ANSWER_HEAD_SIZE;
    uint8_t *copy = calloc(size + room, 1);

    REQUIRE(copy != NULL);
    size_t new_size = LLVMFuzzerMutate(memcpy(copy, text, size), size, size + room);
    memmove(text + new_size, text + size, rest);
    memcpy(text, copy, new_size);
    free(copy);
    put_le(record + 1, 4, ANSWER_HEAD_SIZE + new_size);
    put_le(record + RECORD_HEAD_SIZE + 4, 4, 0);
    return new_size;
}

/* The others keep their places. What describes a structure is mostly near its start. */
static void mutate_some_bytes(uint8_t *bytes, size_t size, unsigned *seed)
{
    size_t at = pick(seed, 1 + pick(seed, size)), length = LESSER(size - at, WINDOW);

    if (pick(seed, 4) == 0)
        memset(bytes + at, pick(seed, 2) ? 0xff : 0, LESSER(length, 1 + pick(seed, 8)));
    else
        (void)LLVMFuzzerMutate(bytes + at, length, length);
}

size_t mutate_answer(uint8_t *bytes, size_t size, size_t capacity, unsigned seed,
                     const char *const *words)
{
    static const int errors[] = {0, EIO, ENOENT, ENODEV, EACCES, EAGAIN, EINVAL, EBUSY, EPIPE};
    struct capture capture;
    const char *fault;
    bool is_text = false;

    if (capture_parse(bytes, size, &capture, &fault) < 0)
        return LLVMFuzzerMutate(bytes, size, capacity);
    size_t offset = pick_answer(&capture, &seed, words, &is_text);
    capture_release(&capture);
    if (offset == 0)
        return size;

    uint8_t *record = bytes + offset, *body = record + RECORD_HEAD_SIZE;
    size_t length = (size_t)get_le(record + 1, 4) - ANSWER_HEAD_SIZE, way = pick(&seed, 16);
    size_t rest = size - (size_t)(body - bytes) - ANSWER_HEAD_SIZE - length;
    if (way == 0)
        put_le(body + 4, 4, (uint32_t)-errors[pick(&seed, COUNT_OF(errors))]);
    else if (way == 1)
        put_le(body + 8, 8, get_le(body + 8, 8) ^ UINT64_C(1) << pick(&seed, 61));
    else if ((is_text || way == 2) && capacity > size)
        return size - length + mutate_text(record, length, rest, LESSER(capacity - size, 256));
    else if (length > 0)
        mutate_some_bytes(body + ANSWER_HEAD_SIZE, length, &seed);
    return size;
}
