/* Hardware counters from Arm's vendor driver, through whichever reader it has. */
#include <errno.h>
#include <stdlib.h>

#include "collectors/hwcnt/kbase_reader.h"

static int report_too_old(const struct gpu *gpu, struct report *report)
{
    report_problem(report, PROBLEM_DRIVER_TOO_OLD,
                   "kbase %s has no counter reader; r7 is the first", gpu->identity.driver_version);
    return -EOPNOTSUPP;
}

/* The two releases before these have the same calls, but with lists that were still changing. */
static bool may_have_prfcnt(const struct kbase_device *device)
{
    return (device->interface == KBASE_JM && device->minor >= 34) ||
           (device->interface == KBASE_CSF && device->minor >= 10);
}

/* Where both are there, the newer reader cannot overflow and needs half the reads. */
static int start(struct kbase_reader *reader, struct hwcnt_session *session)
{
    int error = may_have_prfcnt(&reader->device) ? kbase_prfcnt_start(reader, session) : -ENOTTY;

    if (reader->source || (error != -ENOTTY && error != -EINVAL))
        return error;
    return kbase_vinstr_start(reader, session);
}

static int kbase_open(struct hwcnt_session *session, const struct environment *env,
                      const struct gpu_model *model, struct report *report)
{
    const struct gpu *gpu = env->gpu;

    (void)model;
    /* Finding that out again at each retry would wake the GPU. */
    if (gpu->identity.predates_counters)
        return report_too_old(gpu, report);

    struct kbase_reader *reader = session->state = calloc(1, sizeof(*reader));
    if (!reader)
        return -ENOMEM;
    int error = kbase_device_open(&reader->device, env->kernel, gpu->node);
    if (error < 0)
        return report_errno(report, error, "%s%s", reader->device.node ? "the handshake with " : "",
                            gpu->node);
    if (!kbase_has_reader(&reader->device))
        return report_too_old(gpu, report);

    session->shape.bus_bytes = reader->device.properties.bus_bytes;
    error = start(reader, session);
    return error < 0 ? report_errno(report, error, "%s on %s", reader->step, gpu->node) : 0;
}

static int kbase_read(struct hwcnt_session *session, const struct environment *env,
                      struct hwcnt_sums *sums, struct report *report)
{
    struct kbase_reader *reader = session->state;
    int error = reader->read(reader, session, sums);

    if (error == 0 || error == -EOVERFLOW || error == -ENODATA)
        return error;
    /* A reader's EPERM is about the state of its ring, and no privilege would help. */
    return report_errno(report, error == -EPERM ? -EIO : error, "%s on %s", reader->step,
                        env->gpu->node);
}

static void kbase_close(struct hwcnt_session *session)
{
    struct kbase_reader *reader = session->state;

    if (reader) {
        source_close(&reader->source);
        kbase_device_close(&reader->device);
    }
    free(reader);
}

/* Each reader has sums of its own, so a command need not borrow the service's. */
const struct hwcnt_backend kbase_counters = {
    .drivers = GPU_KBASE,
    .open = kbase_open,
    .read = kbase_read,
    .close = kbase_close,
};
