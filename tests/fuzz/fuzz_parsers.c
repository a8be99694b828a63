/*
 * Every pure parser of what a kernel says, each on a buffer of the input's exact size. The first
 * line names the parser, so that a seed says what it is.
 */
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <unistd.h>

#include "collectors/apps/cgroup.h"
#include "collectors/apps/engine_time.h"
#include "collectors/apps/pids.h"
#include "collectors/apps/process.h"
#include "collectors/devfreq/parse.h"
#include "collectors/health/messages.h"
#include "collectors/hwcnt/kbase_lists.h"
#include "collectors/kbase/debugfs.h"
#include "collectors/kbase/properties.h"
#include "collectors/kernel/backend.h"
#include "collectors/pmu/perf_sysfs.h"
#include "collectors/switches.h"
#include "collectors/system/cores.h"
#include "collectors/system/proc_stat.h"
#include "collectors/system/release.h"
#include "collectors/trace/records.h"
#include "collectors/utgard/parse.h"
#include "common/log.h"
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

#define IS_TERMINATED(array) (memchr(array, '\0', sizeof(array)) != NULL)
#define SWITCH "/sys/switch"

/* The text ends at the first NUL. Parsers that take two things find the second after it. */
struct input {
    const uint8_t *bytes, *second;
    size_t size, second_size;
    const char *text;
};

static uint64_t give_token(void *tokens, uint64_t pointer)
{
    (void)tokens;
    return pointer % 1000;
}

static void scrub_copy(scrubber *scrub, const void *context, const uint8_t *bytes, size_t size)
{
    uint8_t *copy = copy_exactly(bytes, size);

    scrub(context, &(struct scrubbing){give_token, NULL}, copy, size);
    free(copy);
}

static void try_devfreq(const struct input *input)
{
    struct clock_list list;
    struct trans_stat stat;
    unsigned percent;

    if (parse_clock_list(input->text, &list) == 0)
        REQUIRE(list.count > 0 || list.top == 0);
    if (parse_trans_stat(input->text, &stat) == 0)
        REQUIRE(stat.count <= TRANS_STAT_MAX_ROWS);
    if (parse_load(input->text, &percent) == 0)
        REQUIRE(percent <= 100);
}

static void advance(struct engine_totals *totals, const char *text, bool wraps)
{
    struct engine_rules rules = {.elapsed_ns = SECOND, .from_zero = !wraps, .wraps = wraps};
    struct engine_time time;
    struct fdinfo info;

    if (fdinfo_parse(text, &info) < 0)
        return;
    REQUIRE(isfinite(info.memory_bytes) && info.shared_bytes >= 0 && info.top_hertz >= 0);
    engine_time_advance(totals, &info, &rules, &time);
    /* In a second: eight queues, and a job of 10 s that is added when it ends. */
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
        REQUIRE(time.seconds[engine] >= 0 && time.seconds[engine] <= 8 + 10);
}

static void try_fdinfo(const struct input *input)
{
    char *later = copy_as_text(input->second, input->second_size);

    for (int wraps = 0; wraps < 2; wraps++) {
        struct engine_totals totals = {0};

        advance(&totals, input->text, wraps);
        advance(&totals, later, wraps);
    }
    free(later);
}

static void try_process(const struct input *input)
{
    struct process process = {0};
    struct pids pids = {0};

    if (process_parse_stat(input->text, &process) == 0)
        REQUIRE(IS_TERMINATED(process.app) && process.cpu_seconds >= 0);
    cgroup_service(input->text, process.service, sizeof(process.service));
    REQUIRE(IS_TERMINATED(process.service));
    if (pids_parse_clients(&pids, input->text) == 0)
        for (unsigned i = 0; i < pids.count; i++)
            REQUIRE(pids.ids[i] >= (i ? pids.ids[i - 1] : 0));
    pids_free(&pids);
}

static void try_system(const struct input *input)
{
    struct cores cores = {0};
    struct cpu_times times;
    struct cpu_list list;
    char release[48];

    cores_parse(input->text, &cores);
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        REQUIRE(IS_TERMINATED(cores.names[cpu]));
    if (proc_stat_parse(input->text, &times) == 0)
        REQUIRE(times.online.set || times.online.beyond_limit);
    (void)cpus_parse(input->text, &list);
    if (release_from_os_release(input->text, release, sizeof(release)))
        REQUIRE(IS_TERMINATED(release) && *release);
    if (release_from_any_file(input->text, release, sizeof(release)))
        REQUIRE(IS_TERMINATED(release) && *release);
}

/* A kernel whose PMU formats are the input's second part, and whose other files are its text. */
struct tiny_kernel {
    struct kernel kernel;
    const struct input *input;
};

static ssize_t answer(struct kernel *kernel, struct kernel_call *call)
{
    const struct input *input = ((struct tiny_kernel *)kernel)->input;
    bool is_format = strstr(call->name, "/format/") != NULL;
    size_t size = LESSER(is_format ? input->second_size : strlen(input->text), call->capacity);

    if (call->operation == KERNEL_WRITE)
        REQUIRE(text_after(call->name, "/sys/") && !strstr(call->name, "/../"));
    else
        memcpy(call->answer, is_format ? (const char *)input->second : input->text, size);
    return (ssize_t)size;
}

static void try_pmu(const struct input *input)
{
    struct tiny_kernel tiny = {{.call = answer}, input};
    struct event_code code = {0};

    (void)perf_format_place(input->text, input->second_size, &code);
    (void)perf_sysfs_type(&tiny.kernel, "pmu", &code.type);
    (void)perf_sysfs_event(&tiny.kernel, "pmu", "event", &code);
}

/* Each pair of bytes and what follows it up to a newline is a place in the record and its text. */
static void spoil_record(const char *path, const uint8_t *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);

    for (size_t at = 0, length; at + 2 < size; at += length + 3) {
        const uint8_t *text = bytes + at + 2, *end = memchr(text, '\n', size - at - 2);

        length = (size_t)((end ? end : bytes + size) - text);
        REQUIRE(pwrite(fd, text, length, (bytes[at] << 8 | bytes[at + 1]) % 1024) >= 0);
    }
    (void)close(fd);
}

static void try_switch(const struct input *input)
{
    struct tiny_kernel tiny = {{.call = answer}, &(struct input){.text = "0"}};
    struct settings settings = {0};
    struct environment env = {.kernel = &tiny.kernel, .settings = &settings};
    struct kernel_switch *held = NULL, *joined = NULL;
    char pattern[KERNEL_PATH_SIZE];
    glob_t records;

    REQUIRE(text_copy(settings.path_runtime, sizeof(settings.path_runtime), scratch_folder()));
    REQUIRE(text_format(pattern, sizeof(pattern), "%s/switch-*", scratch_folder()));
    REQUIRE(switch_acquire(&env, SWITCH, "0", "1", &held) == 0);
    REQUIRE(glob(pattern, 0, NULL, &records) == 0);
    spoil_record(records.gl_pathv[0], input->second, input->second_size);
    tiny.input = input;
    (void)switch_acquire(&env, SWITCH, "0", "1", &joined);
    (void)switch_set(held, "2");
    switch_release(&joined);
    switch_release(&held);
    (void)unlink(records.gl_pathv[0]);
    globfree(&records);
}

static void try_kmsg(const struct input *input)
{
    for (unsigned driver = 1; driver < GPU_ANY_DRIVER; driver <<= 1) {
        struct log_filter filter = {driver, "ff9a0000.gpu", input->size % 2};
        struct log_entry entry = messages_parse(&filter, input->bytes, input->size);

        REQUIRE(!entry.incidents || messages_incidents(&filter));
        scrub_copy(messages_scrub, &filter, input->bytes, input->size);
    }
}

static void try_kbase_texts(const struct input *input)
{
    static struct kbase_memory memory;
    static struct kbase_contexts named;
    struct kbase_utilization utilization;
    size_t length = input->second_size;
    unsigned cores;
    uint64_t id;

    (void)kbase_parse_gpuinfo(input->text, &id, &cores);
    (void)kbase_parse_utilization(input->text, &utilization);
    scrub_copy(kbase_scrub_memory, NULL, input->bytes, input->size);
    if (kbase_parse_memory(input->text, "mali0", &memory) < 0)
        return;
    while (length > 0 && input->second[length - 1])
        length--;
    kbase_parse_context_names((const char *)input->second, length, &named);
    kbase_pair_contexts(&named, &memory.contexts, 77);
    REQUIRE(named.count <= KBASE_MAX_CONTEXTS && memory.contexts.count <= KBASE_MAX_CONTEXTS);
}

static void try_kbase_properties(const struct input *input)
{
    struct kbase_properties properties;

    if (kbase_parse_properties(input->bytes, input->size, &properties) == 0)
        REQUIRE(properties.id && properties.shader_present);
    if (kbase_parse_uk_properties(input->bytes, input->size, &properties) == 0)
        REQUIRE(properties.id && properties.core_groups <= KBASE_MAX_GROUPS);
}

/* The first byte is the size of an item, and the second the length of the offer in items. */
static void try_kbase_lists(const struct input *input)
{
    const size_t mapping_size = 65536;
    struct kbase_offer offer;
    struct kbase_sample sample;

    if (input->size < 2)
        return;
    size_t item_size = input->bytes[0], size = LESSER(item_size * input->bytes[1], input->size - 2);
    uint8_t *list = copy_exactly(input->bytes + 2, size);
    int result = kbase_parse_offer(list, size, item_size, &offer);
    free(list);
    if (result < 0 || kbase_parse_sample(input->bytes + 2 + size, input->size - 2 - size, item_size,
                                         &offer, mapping_size, &sample) < 0)
        return;
    REQUIRE(sample.count <= KBASE_MAX_BLOCKS && sample.to <= mapping_size);
    for (const struct kbase_block *at = sample.blocks; at < sample.blocks + sample.count; at++)
        REQUIRE(at->offset >= sample.from && at->offset % sizeof(uint64_t) == 0 &&
                at->offset + offer.types[at->type].words * sizeof(uint64_t) <= sample.to);
}

static void try_utgard(const struct input *input)
{
    static struct utgard_memory memory;
    struct utgard_state state;

    if (utgard_parse_memory(input->text, &memory) == 0)
        REQUIRE(memory.count <= UTGARD_MAX_SESSIONS);
    (void)utgard_parse_state(input->text, &state);
    scrub_copy(utgard_scrub_memory, NULL, input->bytes, input->size);
    scrub_copy(utgard_scrub_state, NULL, input->bytes, input->size);
}

static void check_fields(const struct trace_format *format, struct trace_data data)
{
    for (unsigned i = 0; i < format->field_count; i++) {
        const char *text = trace_string(data, &format->fields[i]);

        REQUIRE(IS_TERMINATED(format->fields[i].name));
        REQUIRE(!*text || strlen(text) < data.size);
        (void)trace_number(data, &format->fields[i]);
    }
}

static void try_tracepoint(const struct input *input)
{
    struct trace_event event = {0};
    struct ring_record record;

    if (trace_format_parse(input->text, &event.format) < 0)
        return;
    check_fields(&event.format, (struct trace_data){input->second, input->second_size});
    for (int own_clock = 0; own_clock < 2; own_clock++) {
        struct record_layout layout = {&event, 1, own_clock};

        scrub_copy(records_scrub, &layout, input->second, input->second_size);
        if (records_parse(&layout, input->second, input->second_size, &record) < 0)
            continue;
        REQUIRE(record.size > 0 && record.size <= input->second_size);
        if (record.kind == RECORD_SAMPLE)
            check_fields(&event.format, record.sample.data);
    }
}

static void try_label(const struct input *input)
{
    char label[32];
    size_t length = text_repair(label, sizeof(label), input->text);

    REQUIRE(length == strlen(label) && is_utf8(label, length));
    (void)text_make_printable(label, sizeof(label), input->text);
    REQUIRE(is_printable(label));
}

static const struct parser {
    const char *line;
    void (*try)(const struct input *input);
} parsers[] = {
    {"devfreq\n", try_devfreq},
    {"fdinfo\n", try_fdinfo},
    {"process\n", try_process},
    {"system\n", try_system},
    {"pmu\n", try_pmu},
    {"switch\n", try_switch},
    {"kmsg\n", try_kmsg},
    {"kbase\n", try_kbase_texts},
    {"kbase-properties\n", try_kbase_properties},
    {"kbase-lists\n", try_kbase_lists},
    {"utgard\n", try_utgard},
    {"tracepoint\n", try_tracepoint},
    {"label\n", try_label},
};

static void run(const struct parser *parser, const uint8_t *bytes, size_t size)
{
    char *text = copy_as_text(bytes, size);
    size_t first_size = LESSER(strlen(text) + 1, size);

    parser->try(&(struct input){bytes, bytes + first_size, size, size - first_size, text});
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    log_configure(LOG_LEVEL_ERROR, false);
    for (const struct parser *parser = parsers; parser < parsers + COUNT_OF(parsers); parser++) {
        size_t length = strlen(parser->line);

        if (size < length || memcmp(bytes, parser->line, length) != 0)
            continue;
        uint8_t *rest = copy_exactly(bytes + length, size - length);
        run(parser, rest, size - length);
        free(rest);
    }
    return 0;
}
