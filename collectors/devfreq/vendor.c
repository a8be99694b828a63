#include "collectors/devfreq/vendor.h"

#include <string.h>

#include "collectors/devfreq/parse.h"

/* Later Exynos chips have the same files in kHz, so the 5422's are known by its device's name. */
#define EXYNOS_5422 "11800000.mali"
#define AMLOGIC_FOLDER "/sys/class/mpgpu"

/* Which GPUs a row is for, and where its files are. */
struct place {
    unsigned drivers;
    const char *device; /* NULL for any */
    const char *folder; /* NULL for the GPU's own */
};

static const struct {
    struct place place;
    struct clock_files files;
} clock_rows[] = {
    {{GPU_KBASE, EXYNOS_5422, NULL}, {"clock", NULL, "dvfs_table", 1e6}},
    /* Its max_freq is an index, and reading it writes to the kernel's log. */
    {{GPU_KBASE | GPU_UTGARD, NULL, AMLOGIC_FOLDER}, {"cur_freq", NULL, NULL, 1e6}},
};

/* Each file gives the busy percentage of the driver's last measuring window. */
struct load_row {
    struct place place;
    const char *file;
    const char *gate; /* if any, the load stands still while this file holds 0 */
    /*
     * The file is devfreq's and shows the governor's window: load while powered. A read ends that
     * window, and gives the one that had ended before.
     */
    bool governors_window;
    bool may_stay_zero; /* some builds never update it */
};

static const struct load_row load_rows[] = {
    /* Rockchip */
    {{GPU_ANY_DRIVER, NULL, NULL}, "load", .governors_window = true},
    {{GPU_KBASE, EXYNOS_5422, NULL}, "utilization", .gate = "dvfs"},
    {{GPU_KBASE, NULL, AMLOGIC_FOLDER}, "utilization", .may_stay_zero = true},
};

/* The folder, if the place is this GPU's and holds the file. */
static const char *locate(const struct place *place, const struct environment *env,
                          const char *own_folder, const char *name)
{
    struct attribute file;

    if (!(place->drivers & env->gpu->driver) ||
        (place->device && strcmp(place->device, env->gpu->device) != 0))
        return NULL;
    attribute_init(&file, env->kernel, place->folder ? place->folder : own_folder, name);
    return file.folder[0] && attribute_exists(&file) ? file.folder : NULL;
}

const struct clock_files *find_vendor_clock(const struct environment *env, const char **folder)
{
    for (size_t i = 0; i < COUNT_OF(clock_rows); i++) {
        *folder = locate(&clock_rows[i].place, env, env->gpu->path, clock_rows[i].files.clock);
        if (*folder)
            return &clock_rows[i].files;
    }
    return NULL;
}

void vendor_load_open(struct vendor_load *load, const struct environment *env,
                      const char *devfreq_folder)
{
    for (const struct load_row *row = load_rows; row < load_rows + COUNT_OF(load_rows); row++) {
        const char *own_folder = row->governors_window ? devfreq_folder : env->gpu->path;
        const char *folder = locate(&row->place, env, own_folder, row->file);

        if (!folder)
            continue;
        *load = (struct vendor_load){
            .row = row, .primed = !row->governors_window, .trusted = !row->may_stay_zero};
        attribute_init(&load->file, env->kernel, folder, row->file);
        attribute_init(&load->gate, env->kernel, folder, row->gate);
        if (row->gate && !attribute_exists(&load->gate))
            load->gate.name = NULL;
        return;
    }
}

void vendor_load_close(struct vendor_load *load)
{
    attribute_close(&load->file);
    attribute_close(&load->gate);
}

static void read_load(struct vendor_load *load)
{
    char text[64];
    int64_t running = 1;
    unsigned percent;

    load->known = false;
    if ((load->gate.name && !attribute_read_number(&load->gate, &running)) || !running ||
        !attribute_read(&load->file, text, sizeof(text)))
        return;
    bool primed = load->primed;
    load->primed = true;
    /* No text means an empty window, which is no fault. */
    if (!text[0])
        return;
    load->file.error = parse_load(text, &percent);
    if (load->file.error || !primed)
        return;
    load->trusted |= percent > 0;
    load->known = load->trusted;
    load->share = percent / 100.0;
}

static void report_load(const struct vendor_load *load, const struct power_span *power,
                        int64_t now_ns, struct report *report)
{
    struct busy_span span = {.from_ns = power->from_ns, .to_ns = power->to_ns};
    int64_t powered_ns = power->powered_ns;

    if (power->state == POWER_UNKNOWN && load->sampled_ns) {
        span.from_ns = load->sampled_ns;
        span.to_ns = now_ns;
        powered_ns = now_ns - load->sampled_ns;
    }
    int64_t elapsed_ns = span.to_ns - span.from_ns;
    if (elapsed_ns <= 0)
        return;
    double powered = to_seconds(LESSER(powered_ns, elapsed_ns));
    double busy = load->share * (load->row->governors_window ? powered : to_seconds(elapsed_ns));
    span.busy[ENGINE_ANY] = LESSER(busy, powered);
    report_busy(report, BUSY_LOAD_FILE, &span);
}

void vendor_load_sample(struct vendor_load *load, const struct power_span *power,
                        bool governor_polls, int64_t now_ns, struct report *report)
{
    if (!load->row)
        return;
    /* Reading the governor's window takes a part of it away, so the value stands for a second. */
    bool sparing = load->row->governors_window;
    if (!power->off_throughout) {
        if (!sparing || take_turn(&load->next_read_ns, now_ns, SECOND))
            read_load(load);
    } else if (sparing && now_ns >= load->next_read_ns) {
        load->known = false;
        load->primed &= governor_polls;
    }
    if (attribute_check(&load->gate, report) && attribute_check(&load->file, report) &&
        (load->known || (load->trusted && power->off_throughout)))
        report_load(load, power, now_ns, report);
    load->sampled_ns = now_ns;
}
