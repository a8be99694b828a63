#include "collectors/health/messages.h"

#include <fnmatch.h>
#include <string.h>

#include "common/text.h"

#define JOB_MANAGERS (GPU_PANFROST | GPU_KBASE)
#define FIRMWARES (GPU_PANTHOR | GPU_KBASE)
/* Enough for the part of a record that tells what it is. */
#define LINE_SIZE 256
/* A record's priority is 8 times the facility plus the level. Only the kernel can use facility 0.
 */
#define FIRST_USER_PRIORITY 8

/* Shell patterns for what follows the device's name. The first that matches counts. */
static const struct message {
    const char *pattern;
    unsigned drivers;
    unsigned incidents;
    bool nameless; /* the driver leaves out the device */
} messages[] = {
    {"Unhandled Page fault in AS*", JOB_MANAGERS | GPU_PANTHOR, INCIDENT_PAGE_FAULT, false},
    {"GPU Fault *", JOB_MANAGERS | GPU_PANTHOR, INCIDENT_DEVICE_FAULT, false},
    {"AS_ACTIVE bit stuck*", GPU_PANFROST | GPU_PANTHOR, INCIDENT_RESET_ASKED, false},

    {"gpu sched timeout, *", GPU_PANFROST, INCIDENT_TIMEOUT | INCIDENT_RESET, false},
    {"js fault, *", GPU_PANFROST, INCIDENT_JOB_FAULT, false},

    /* panthor logs the causes of a reset, and not the reset. */
    {"job timeout*", GPU_PANTHOR, INCIDENT_TIMEOUT, false},
    {"CSG slot * progress timeout*", GPU_PANTHOR, INCIDENT_TIMEOUT, false},
    {"CSG slot *CS_FATAL.*(CS_UNRECOVERABLE)*", GPU_PANTHOR,
     INCIDENT_JOB_FAULT | INCIDENT_RESET_ASKED, false},
    {"C[St]*CS_FA*.EXCEPTION_TYPE*", FIRMWARES, INCIDENT_JOB_FAULT, false},
    {"CSG * update request timedout*", GPU_PANTHOR, INCIDENT_RESET_ASKED, false},
    {"Invalid state on CSG *", GPU_PANTHOR, INCIDENT_RESET_ASKED, false},
    {"FW ping timeout*", GPU_PANTHOR, INCIDENT_RESET_ASKED, false},
    {"Flush caches timeout*", GPU_PANTHOR, INCIDENT_RESET_ASKED, false},

    /* lima resets one pipe, and then logs a task error for each of the pipe's processors. */
    {"[gp]p* job timeout*", GPU_LIMA, INCIDENT_TIMEOUT, false},
    {"?drm:lima_sched_timedout_job* job timeout*", GPU_LIMA, INCIDENT_TIMEOUT, true},
    {"gp task error *", GPU_LIMA, INCIDENT_RESET, false},
    {"pp* task error 0 *", GPU_LIMA, INCIDENT_RESET, false},
    {"[gp]p* error irq state=*", GPU_LIMA, INCIDENT_JOB_FAULT, false},
    {"*mmu*page fault at *", GPU_LIMA, INCIDENT_PAGE_FAULT, false},
    {"*mmu* irq bus error*", GPU_LIMA, INCIDENT_DEVICE_FAULT, false},

    {"Resetting GPU (allowing *", GPU_KBASE, INCIDENT_RESET, false},
    {"JS: Job Hard-Stopped *", GPU_KBASE, INCIDENT_TIMEOUT, false},
    {"*Iterator PROGRESS_TIMER timeout notification*", GPU_KBASE, INCIDENT_TIMEOUT, false},
    /* This status is that of a job that the driver stopped. */
    {"error detected from slot *, job status 0x00000004*", GPU_KBASE, 0, false},
    {"error detected from slot *", GPU_KBASE, INCIDENT_JOB_FAULT, false},

    /* Only debug builds of the Utgard driver log faults, and none logs resets. */
    {"Executor [GP]P: Job * Timeout on *", GPU_UTGARD, INCIDENT_TIMEOUT, true},
    {"Mali: Executor [GP]P: Job * Timeout on *", GPU_UTGARD, INCIDENT_TIMEOUT, true},
};

unsigned messages_incidents(const struct log_filter *filter)
{
    unsigned shown = 0, unclear = 0;

    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        if (!(messages[i].drivers & filter->driver))
            continue;
        shown |= messages[i].incidents;
        if (messages[i].nameless && !filter->alone)
            unclear |= messages[i].incidents;
    }
    return shown & ~unclear;
}

static const char *skip(const char *text, const char *prefix)
{
    const char *rest = text_after(text, prefix);

    return rest ? rest : text;
}

/* What follows "DRIVER DEVICE: " and DRM's own prefixes; NULL if the device is not named. */
static const char *after_device(const char *text, const char *device)
{
    text = strchr(text, ' ');
    text = text ? text_after(text + 1, device) : NULL;
    text = text ? text_after(text, ": ") : NULL;
    return text ? skip(skip(text, "[drm] "), "*ERROR* ") : NULL;
}

static unsigned incidents_in(const struct log_filter *filter, const char *text)
{
    const char *named = after_device(text, filter->device);

    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        const char *subject = !messages[i].nameless ? named : filter->alone ? text : NULL;

        if (subject && (messages[i].drivers & filter->driver) &&
            fnmatch(messages[i].pattern, subject, FNM_NOESCAPE) == 0)
            return messages[i].incidents;
    }
    return 0;
}

static bool take_number(const char **cursor, uint64_t *value)
{
    return text_take_u64(cursor, value) && *(*cursor)++ == ',';
}

static size_t first_line_length(const void *record, size_t size)
{
    const char *end = memchr(record, '\n', size);

    return LESSER(end ? (size_t)(end - (const char *)record) : size, LINE_SIZE - 1);
}

/* A record is "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT", and more lines that we do not need. */
struct log_entry messages_parse(const struct log_filter *filter, const void *record, size_t size)
{
    struct log_entry entry = {0, 0};
    char line[LINE_SIZE];
    const char *cursor = line;
    size_t length = first_line_length(record, size);
    uint64_t priority, sequence;

    memcpy(line, record, length);
    line[length] = '\0';
    if (take_number(&cursor, &priority) && priority < FIRST_USER_PRIORITY &&
        take_number(&cursor, &sequence) && take_number(&cursor, &entry.time_us) &&
        (cursor = strchr(cursor, ';')))
        entry.incidents = incidents_in(filter, cursor + 1);
    return entry;
}

/* Blanks from the first of the details that hold an address or a program's name. */
static size_t harmless_length(const uint8_t *bytes, size_t length)
{
    static const char *const details[] = {"sched_job=", "comm=", " at PA ", " at 0x"};

    for (size_t i = 0; i < COUNT_OF(details); i++) {
        const uint8_t *found = memmem(bytes, length, details[i], strlen(details[i]));

        if (found)
            length = (size_t)(found - bytes) + strlen(details[i]);
    }
    return length;
}

void messages_scrub(const void *context, const struct scrubbing *scrubbing, uint8_t *bytes,
                    size_t size)
{
    size_t kept = 0;

    (void)scrubbing;
    if (messages_parse(context, bytes, size).incidents)
        kept = harmless_length(bytes, first_line_length(bytes, size));
    memset(bytes + kept, 0, size - kept);
}
