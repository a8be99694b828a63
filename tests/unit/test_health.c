#include <errno.h>
#include <string.h>

#include "collectors/health/messages.h"
#include "common/text.h"
#include "tests/unit/support/rig.h"

extern const struct collector health_collector;

#define ERROR "3,225,5282812,-;"
#define PANFROST ERROR "panfrost ff9a0000.gpu: "
#define PANTHOR ERROR "panthor ff9a0000.gpu: [drm] "
#define LIMA ERROR "lima ff9a0000.gpu: "
#define KBASE ERROR "mali ff9a0000.gpu: "
#define TIMEOUT PANFROST "gpu sched timeout, js=0, head=0x2000000, sched_job=ffff00008d1740dd\n"
#define LIMA_TIMEOUT ERROR "[drm:lima_sched_timedout_job [lima]] *ERROR* lima job timeout\n"

static const struct example {
    enum gpu_driver driver;
    unsigned incidents;
    const char *record;
} examples[] = {
    {GPU_PANFROST, INCIDENT_TIMEOUT | INCIDENT_RESET, TIMEOUT " SUBSYSTEM=platform\n"},
    {GPU_PANFROST, INCIDENT_JOB_FAULT, "3,9,1,-,caller=T5;panfrost ff9a0000.gpu: js fault, js=1\n"},
    {GPU_PANFROST, INCIDENT_PAGE_FAULT, PANFROST "Unhandled Page fault in AS0 at VA 0x0\\x0aRe\n"},
    {GPU_PANFROST, INCIDENT_DEVICE_FAULT, PANFROST "GPU Fault 0x00000088 (X) at 0x0\n"},
    {GPU_PANFROST, 0, PANFROST "unexpectedly high interrupt latency\n"},
    {GPU_PANFROST, 0, "11,9,1,-;panfrost ff9a0000.gpu: js fault, js=1\n"},
    {GPU_PANFROST, 0, ERROR "panfrost ff9a0000.gpu2: js fault, js=1\n"},
    {GPU_PANFROST, 0, ERROR "usb 1-1: Product: panfrost ff9a0000.gpu: js fault, js=1\n"},
    {GPU_PANFROST, 0, "3,9"},
    {GPU_PANFROST, 0, ""},
    {GPU_PANTHOR, INCIDENT_TIMEOUT, PANTHOR "job timeout\n"},
    {GPU_PANTHOR, INCIDENT_TIMEOUT, PANTHOR "CSG slot 2 progress timeout\n"},
    {GPU_PANTHOR, INCIDENT_RESET_ASKED, PANTHOR "*ERROR* FW ping timeout, scheduling a reset\n"},
    {GPU_PANTHOR, INCIDENT_JOB_FAULT,
     PANTHOR "CSG slot 0 CS slot: 1\\x0aCS_FAULT.EXCEPTION_TYPE: 0x58 (DATA_INVALID_FAULT)\n"},
    {GPU_PANTHOR, INCIDENT_JOB_FAULT | INCIDENT_RESET_ASKED,
     PANTHOR "CSG slot 0 CS slot: 1\\x0aCS_FATAL.EXCEPTION_TYPE: 0x41 (CS_UNRECOVERABLE)\\x0a\n"},
    {GPU_LIMA, INCIDENT_TIMEOUT, LIMA_TIMEOUT},
    {GPU_LIMA, INCIDENT_TIMEOUT, LIMA "pp0 job timeout\n"},
    {GPU_LIMA, INCIDENT_RESET, LIMA "pp0 task error 0 int_state=0 status=1\n"},
    {GPU_LIMA, 0, LIMA "pp0 task error 1 int_state=0 status=1\n"},
    {GPU_LIMA, INCIDENT_RESET, LIMA "gp task error int_state=0 status=aa\n"},
    {GPU_LIMA, INCIDENT_JOB_FAULT, LIMA "gp error irq state=400000 status=2b\n"},
    {GPU_LIMA, INCIDENT_PAGE_FAULT, LIMA "ppmmu0 page fault at 0x0 from bus id 0 of type read\n"},
    {GPU_KBASE, INCIDENT_RESET, KBASE "Resetting GPU (allowing up to 500 ms)\n"},
    {GPU_KBASE, INCIDENT_TIMEOUT, KBASE "JS: Job Hard-Stopped (took more than 50 ticks)\n"},
    {GPU_KBASE, INCIDENT_TIMEOUT, KBASE "[55] Iterator PROGRESS_TIMER timeout notification r\n"},
    {GPU_KBASE, 0, KBASE "error detected from slot 0, job status 0x00000004 (TERMINATED)\n"},
    {GPU_KBASE, INCIDENT_JOB_FAULT, KBASE "error detected from slot 0, job status 0x00000058\n"},
    {GPU_KBASE, INCIDENT_JOB_FAULT,
     KBASE "Ctx 1_2 Group 0 CSG 0 CSI: 0\\x0aCS_FATAL.EXCEPTION_TYPE: 0x40 (X)\n"},
    {GPU_UTGARD, INCIDENT_TIMEOUT, ERROR "Executor PP: Job 7 Timeout on Mali_PP0\n"},
};

static void each_drivers_messages_are_known(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct log_filter filter = {examples[i].driver, "ff9a0000.gpu", true};
        const char *record = examples[i].record;

        if (messages_parse(&filter, record, strlen(record)).incidents != examples[i].incidents)
            fail_msg("misread: %s", record);
    }
}

static void what_cannot_be_known_is_not_counted(void **state)
{
    struct log_filter twin = {GPU_LIMA, "ff9a0000.gpu", false}, utgard = {GPU_UTGARD, "", true};

    (void)state;
    assert_int_equal(messages_parse(&twin, LIMA_TIMEOUT, strlen(LIMA_TIMEOUT)).incidents, 0);
    assert_int_equal(messages_incidents(&twin) & (INCIDENT_TIMEOUT | INCIDENT_RESET),
                     INCIDENT_RESET);
    assert_int_equal(messages_incidents(&utgard), INCIDENT_TIMEOUT);
}

static void captures_keep_only_what_is_counted(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct log_filter filter = {examples[i].driver, "ff9a0000.gpu", true};
        size_t size = strlen(examples[i].record);
        uint8_t bytes[256], blank[256] = {0};

        messages_scrub(&filter, NULL, memcpy(bytes, examples[i].record, size), size);
        assert_int_equal(messages_parse(&filter, bytes, size).incidents, examples[i].incidents);
        assert_null(memmem(bytes, size, "ffff0000", 8));
        if (!examples[i].incidents)
            assert_memory_equal(bytes, blank, size);
    }
}

/* The context is a cursor into a list of records, where "" stands for an overwritten log. */
static ssize_t read_log(struct rig *rig, struct kernel_call *call)
{
    const char **records = rig->context;

    if (call->operation != KERNEL_READ_BYTES || call->source->kind != SOURCE_LOG)
        return RIG_NOT_HANDLED;
    if (!records || !*records)
        return 0;
    rig->context = records + 1;
    return **records ? rig_answer(call, *records, strlen(*records)) : -EPIPE;
}

static void totals_go_on_after_an_overwritten_log_and_a_reset_counts_once(void **state)
{
    const char *records[] = {
        TIMEOUT,
        "",
        "3,300,9000000,-;panfrost ff9a0000.gpu: AS_ACTIVE bit stuck\n",
        "3,301,9100000,-;panfrost ff9a0000.gpu: AS_ACTIVE bit stuck\n",
        PANFROST "js fault, js=1\n",
        NULL,
    };
    struct rig *rig = rig_new();

    (void)state;
    rig->hook = read_log;
    rig_add_drm_gpu(rig, "panfrost");
    rig_write(rig, "/dev/kmsg", "%s", "");
    rig_start(rig, &health_collector, NULL);
    rig_run(rig, SECOND);
    assert_near(rig_value(rig, METRIC_RESETS, LABELS("0")), 0, 0);
    rig->context = records;
    rig_run(rig, 5 * SECOND);
    assert_near(rig_value(rig, METRIC_RESETS, LABELS("0")), 2, 0);
    assert_near(rig_value(rig, METRIC_JOB_TIMEOUTS, LABELS("0")), 1, 0);
    assert_near(rig_value(rig, METRIC_FAULTS, LABELS("0", "job")), 1, 0);
    assert_near(rig_value(rig, METRIC_FAULTS, LABELS("0", "page")), 0, 0);
    assert_true(rig_has_problem(rig, COLLECTOR_HEALTH, PROBLEM_LOST_RECORDS));
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_drivers_messages_are_known),
        cmocka_unit_test(what_cannot_be_known_is_not_counted),
        cmocka_unit_test(captures_keep_only_what_is_counted),
        cmocka_unit_test(totals_go_on_after_an_overwritten_log_and_a_reset_counts_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
