#include "tests/unit/support/fake_kbase.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/bytes.h"
#include "common/text.h"

#define NODE "/dev/mali0"
#define JOB_EVENT "mali/mali_job_slots_event"

enum {
    LIST_ITEM_SIZE = 32,
    BLOCK_TYPE_AT = 8,
    ENABLE_ITEM = 0x1001,
    COMMAND_SAMPLE = 3,
};

static const struct recorded_sample *current_sample(const struct fake_kbase *kbase)
{
    return &kbase->recording->samples[kbase->sample];
}

static bool is_setup(uint32_t number)
{
    return number == KBASE_UK_READER_SETUP || number == KBASE_READER_SETUP ||
           number == KBASE_PRFCNT_SETUP;
}

static const struct recorded_call *offered_setup(const struct fake_kbase *kbase)
{
    const struct kbase_recording *recording = kbase->recording;

    for (const struct recorded_call *call = current_sample(kbase)->fetch; call >= recording->calls;
         call--) {
        int fd = call->number == KBASE_UK_READER_SETUP ? (int)get_le(call->out.bytes + 28, 4)
                                                       : call->result;

        if (is_setup(call->number) && fd == current_sample(kbase)->fd)
            return call;
    }
    fail_msg("%s: a sample has no reader", recording->name);
    return NULL;
}

/* Bytes that the driver takes no notice of, or that hold a choice that we do not make. */
static bool may_differ(const struct fake_kbase *kbase, const struct recorded_call *call, size_t at)
{
    bool other_choices = kbase->recording->other_choices;

    if (call->pointer_at >= 0 && at - (size_t)call->pointer_at < sizeof(uint64_t))
        return true;
    switch (call->number) {
    case KBASE_COMMAND:
        return at >= 8; /* comes back with the sample */
    case KBASE_PRFCNT_SETUP:
        return at < 4; /* the count: we enable only the block types that we know */
    case KBASE_READER_SETUP:
        return other_choices && at >= 4;
    case KBASE_UK_READER_SETUP:
        return other_choices && at >= 12 && at < 28;
    default:
        return false;
    }
}

static bool has_item(struct recorded_bytes list, const uint8_t *item, size_t compared)
{
    for (size_t at = 0; at + LIST_ITEM_SIZE <= list.size; at += LIST_ITEM_SIZE)
        if (memcmp(list.bytes + at, item, compared) == 0)
            return true;
    return false;
}

static bool is_same_list(const struct fake_kbase *kbase, const struct recorded_call *call,
                         const struct ioctl_request *request)
{
    const uint8_t *items = request->buffer;
    size_t size = request->buffer_size;

    if (size != get_le(request->argument, 4) * LIST_ITEM_SIZE || size > call->pointed_in.size ||
        size == 0 || get_le(items + size - LIST_ITEM_SIZE, 4) != 0)
        return false;
    for (size_t at = 0; at < size; at += LIST_ITEM_SIZE)
        if (!has_item(call->pointed_in, items + at,
                      kbase->recording->other_choices ? BLOCK_TYPE_AT : LIST_ITEM_SIZE))
            return false;
    return true;
}

static bool matches(const struct fake_kbase *kbase, const struct recorded_call *call,
                    const struct ioctl_request *request)
{
    const uint8_t *argument = request->argument;

    if (call->number != request->number || call->in.size != request->argument_size ||
        (call->pointer_at >= 0) != (request->buffer != NULL) ||
        (request->buffer && (size_t)call->pointer_at != request->pointer_offset) ||
        call->pointed_out.size > request->buffer_size || (!argument && request->value != 0))
        return false;
    for (size_t at = 0; argument && at < call->in.size; at++)
        if (argument[at] != call->in.bytes[at] && !may_differ(kbase, call, at))
            return false;
    if (call->number == KBASE_PRFCNT_SETUP && !is_same_list(kbase, call, request))
        return false;
    return !is_setup(call->number) || call == offered_setup(kbase);
}

/* The samples of a client that enabled only some block types are those of a GPU with no others. */
static void offer_recorded_blocks(const struct fake_kbase *kbase, uint8_t *list, size_t size)
{
    for (size_t at = 0; at + LIST_ITEM_SIZE <= size; at += LIST_ITEM_SIZE) {
        uint8_t enable[BLOCK_TYPE_AT + 1] = {[BLOCK_TYPE_AT] = list[at + BLOCK_TYPE_AT]};

        put_le(enable, 2, ENABLE_ITEM);
        if (get_le(list + at, 4) == 0 &&
            !has_item(offered_setup(kbase)->pointed_in, enable, sizeof(enable)))
            memset(list + at, 0, LIST_ITEM_SIZE);
    }
}

/* A source's descriptor holds how far into the recording it has come. */
static ssize_t answer_in_order(struct fake_kbase *kbase, struct source *source,
                               const struct ioctl_request *request)
{
    const struct kbase_recording *recording = kbase->recording;

    for (unsigned i = (unsigned)source->fd; i < recording->call_count; i++) {
        const struct recorded_call *call = &recording->calls[i];

        if ((source == kbase->reader && call->fd != current_sample(kbase)->fd) ||
            !matches(kbase, call, request))
            continue;
        source->fd = (int)i;
        if (request->argument)
            memcpy(request->argument, call->out.bytes, call->out.size);
        if (request->buffer)
            memcpy(request->buffer, call->pointed_out.bytes, call->pointed_out.size);
        if (call->number == KBASE_ENUM_INFO && request->buffer && recording->other_choices)
            offer_recorded_blocks(kbase, request->buffer, request->buffer_size);
        return call->result;
    }
    fail_msg("%s: the driver never got this %s", recording->name, request->name);
    return -EINVAL;
}

static ssize_t give_sample(struct fake_kbase *kbase, const struct ioctl_request *request)
{
    const struct recorded_sample *sample = current_sample(kbase);

    assert_true(kbase->dumped && !kbase->held);
    assert_true(matches(kbase, sample->fetch, request));
    assert_true(sample->offset + sample->contents.size <= kbase->mapping_size);
    memset(kbase->mapping, 0, kbase->mapping_size);
    memcpy(kbase->mapping + sample->offset, sample->contents.bytes, sample->contents.size);
    memcpy(request->argument, sample->fetch->out.bytes, sample->fetch->out.size);
    kbase->dumped = false;
    kbase->held = true;
    kbase->samples_taken++;
    return 0;
}

static ssize_t take_sample_back(struct fake_kbase *kbase, const struct ioctl_request *request)
{
    const struct recorded_call *fetch = current_sample(kbase)->fetch;

    assert_true(kbase->held);
    assert_int_equal(request->number,
                     fetch->number == KBASE_GET_BUFFER ? KBASE_PUT_BUFFER : KBASE_PUT_SAMPLE);
    assert_int_equal(request->argument_size, fetch->out.size);
    assert_memory_equal(request->argument, fetch->out.bytes, fetch->out.size);
    kbase->held = false;
    return 0;
}

static ssize_t answer_ioctl(struct fake_kbase *kbase, struct kernel_call *call)
{
    const struct ioctl_request *request = call->ioctl;
    uint32_t number = (uint32_t)request->number;

    if (number == kbase->failing_number)
        return kbase->failure;
    if (number == KBASE_ENUM_INFO && offered_setup(kbase)->number != KBASE_PRFCNT_SETUP) {
        kbase->tried_other_reader++;
        return -ENOTTY;
    }
    if (number == KBASE_GET_BUFFER || number == KBASE_GET_SAMPLE)
        return give_sample(kbase, request);
    if (number == KBASE_PUT_BUFFER || number == KBASE_PUT_SAMPLE)
        return take_sample_back(kbase, request);
    if (number == KBASE_DUMP ||
        (number == KBASE_COMMAND && get_le(request->argument, 2) == COMMAND_SAMPLE)) {
        assert_true(request->is_increment);
        kbase->dumped = true;
        if (kbase->recording->other_choices)
            return 0;
    }
    return answer_in_order(kbase, call->source, request);
}

static ssize_t map(struct fake_kbase *kbase, size_t size)
{
    assert_int_equal(size, kbase->recording->mapping_sizes[current_sample(kbase)->fd]);
    kbase->mapping = malloc(size);
    kbase->mapping_size = size;
    return 0;
}

static void close_reader(struct fake_kbase *kbase)
{
    free(kbase->mapping);
    kbase->mapping = NULL;
    kbase->reader = NULL;
    kbase->dumped = kbase->held = false;
}

static ssize_t answer_node(struct fake_kbase *kbase, struct kernel_call *call)
{
    switch (call->operation) {
    case KERNEL_OPEN:
        if (!rig_contents(kbase->rig, NODE) || strcmp(rig_contents(kbase->rig, NODE), "open") != 0)
            return RIG_NOT_HANDLED;
        kbase->opens++;
        return call->source->fd = 0;
    case KERNEL_ADOPT:
        assert_null(kbase->reader);
        assert_int_equal(call->number, current_sample(kbase)->fd);
        kbase->reader = call->source;
        return call->source->fd = 0;
    case KERNEL_IOCTL:
        return answer_ioctl(kbase, call);
    case KERNEL_MAP:
        return map(kbase, (size_t)call->number);
    case KERNEL_VIEW:
        /* The live system would refuse this too, but the back end must not rely on that. */
        assert_true(kbase->held && (uint64_t)call->number + call->capacity <= kbase->mapping_size);
        call->view = kbase->mapping + call->number;
        return (ssize_t)call->capacity;
    case KERNEL_CLOSE:
        if (call->source == kbase->reader)
            close_reader(kbase);
        return 0;
    default:
        return RIG_NOT_HANDLED;
    }
}

static ssize_t hook(struct rig *rig, struct kernel_call *call)
{
    struct fake_kbase *kbase = rig->context;
    const char *file = text_basename(call->name);
    char text[32];

    kbase->powered_ns += kbase->asleep ? 0 : rig->now_ns - kbase->updated_ns;
    kbase->updated_ns = rig->now_ns;
    if (kbase->before_call)
        kbase->before_call(kbase);
    if (text_after(call->name, NODE))
        return answer_node(kbase, call);
    if (call->operation != KERNEL_READ || !text_after(file, "runtime_"))
        return tracepoints_call(kbase->tracepoints, call);
    if (strcmp(file, "runtime_status") == 0)
        (void)text_copy(text, sizeof(text), kbase->asleep ? "suspended\n" : "active\n");
    else
        (void)text_format(text, sizeof(text), "%lld\n",
                          (long long)(kbase->powered_ns / MILLISECOND));
    return rig_answer(call, text, strlen(text));
}

void fake_kbase_write(struct fake_kbase *kbase, const char *file, const char *text)
{
    char path[KERNEL_PATH_SIZE];

    (void)text_format(path, sizeof(path), "%s/%s", kbase->path, file);
    rig_write(kbase->rig, path, "%s", text);
}

void fake_kbase_add_process(struct fake_kbase *kbase, int pid, const char *name)
{
    char path[64];

    (void)text_format(path, sizeof(path), "/proc/%d/stat", pid);
    rig_write(kbase->rig, path, "%d (%s) S 1 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 %d 0 0\n", pid,
              name, 1000 + pid);
}

struct fake_kbase *fake_kbase_new(const char *folder, const char *recording, const char *device)
{
    struct fake_kbase *kbase = calloc(1, sizeof(*kbase));

    assert_non_null(kbase);
    kbase->recording = kbase_recording_load(folder, recording);
    kbase->rig = rig_new();
    kbase->updated_ns = kbase->rig->now_ns;
    kbase->tracepoints = tracepoints_new(kbase->rig);
    kbase->rig->hook = hook;
    kbase->rig->context = kbase;
    (void)text_format(kbase->path, sizeof(kbase->path), "/sys/devices/platform/%s", device);
    rig_link(kbase->rig, "/sys/class/misc/mali0/device", kbase->path);
    rig_write(kbase->rig, "/sys/class/misc/mali0/dev", "10:60\n");
    rig_write(kbase->rig, NODE, "open");
    fake_kbase_write(kbase, "power/runtime_status", "-");
    fake_kbase_write(kbase, "power/runtime_active_time", "-");
    rig_link(kbase->rig, "/proc/self", "/proc/77");
    fake_kbase_add_process(kbase, KBASE_OWN_PID, "mali-exporter");
    fake_kbase_add_process(kbase, 2, "kthreadd");
    return kbase;
}

void fake_kbase_free(struct fake_kbase *kbase)
{
    kbase->before_call = NULL;
    rig_free(kbase->rig);
    tracepoints_free(kbase->tracepoints);
    kbase_recording_free(kbase->recording);
    free(kbase);
}

void fake_kbase_add_job_event(struct fake_kbase *kbase, bool has_gpu_id)
{
    tracepoints_define(kbase->tracepoints, JOB_EVENT,
                       has_gpu_id ? "u32 gpu_id; u32 event_id; u32 tgid; u32 pid; u8 job_id"
                                  : "u32 event_id; u32 tgid; u32 pid; u8 job_id");
}

void fake_kbase_fire(struct fake_kbase *kbase, enum slot_event event, unsigned slot, int pid,
                     unsigned atom)
{
    tracepoints_fire(kbase->tracepoints, 0, 0, JOB_EVENT, "event_id=%u tgid=%d pid=%d job_id=%u",
                     (unsigned)event << 24 | slot << 16, pid, pid, atom);
}
