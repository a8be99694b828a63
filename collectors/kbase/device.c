#include "collectors/kbase/device.h"

#include <errno.h>
#include <linux/ioctl.h>
#include <stdlib.h>
#include <string.h>

#include "common/bytes.h"
#include "common/text.h"

/* No struct holds a pointer or a long, so these are the same for 32- and 64-bit programs. */
#define UK_VERSION_CHECK 0xc0108000
#define UK_GPU_PROPS 0xc218820e
#define UK_GET_VERSION 0xc0508210
#define UK_SET_FLAGS 0xc0108212
#define VERSION_CHECK_JM 0xc0048000
#define VERSION_CHECK_CSF 0xc0048034
#define SET_FLAGS 0x40048001
#define GET_GPUPROPS 0x40108003
#define GET_DDK_VERSION 0x4010800d

enum {
    LAST_UK_MAJOR = 10,
    JM_MAJOR = 11,
    CSF_MAJOR = 1,
    /* A context that cannot submit jobs. */
    SYSTEM_MONITOR = 2,
    /* A legacy call's id is in the low bits of its number. */
    UK_ID_MASK = 0x3ff,
    LARGEST_ANSWER = 8192,
};

struct version {
    uint16_t major, minor;
};

struct buffer_query {
    uint64_t buffer;
    uint32_t size, flags;
};

static int call(struct source *source, const char *name, uint32_t number, void *argument,
                bool is_increment)
{
    return source_ioctl(source,
                        &(struct ioctl_request){.name = name,
                                                .number = number,
                                                .argument = argument,
                                                .argument_size = argument ? _IOC_SIZE(number) : 0,
                                                .is_increment = is_increment});
}

int kbase_call(struct source *source, const char *name, uint32_t number, void *argument)
{
    return call(source, name, number, argument, false);
}

int kbase_take(struct source *source, const char *name, uint32_t number, void *argument)
{
    return call(source, name, number, argument, true);
}

int kbase_uk_call(struct source *node, const char *name, uint32_t number, void *argument)
{
    put_le(argument, 8, number & UK_ID_MASK);
    int result = kbase_call(node, name, number, argument);

    if (result < 0)
        return result;
    return get_le(argument, 4) == 0 ? 0 : -EIO;
}

static int agree(struct kbase_device *device, enum kbase_interface interface,
                 struct version version, bool understood)
{
    device->interface = interface;
    device->major = version.major;
    device->minor = version.minor;
    return understood ? 0 : -EOPNOTSUPP;
}

/*
 * Offered version 0.0, a driver answers with its own. The order matters: a legacy driver takes the
 * job manager's check for a call of its own, and claims success.
 */
static int check_version(struct kbase_device *device)
{
    struct {
        uint64_t header;
        struct version version;
        uint32_t padding;
    } uk = {0};
    struct version jm = {0}, csf = {0};

    if (kbase_uk_call(device->node, "UK_VERSION_CHECK", UK_VERSION_CHECK, &uk) >= 0)
        return agree(device, KBASE_UK, uk.version, uk.version.major <= LAST_UK_MAJOR);
    if (kbase_call(device->node, "VERSION_CHECK_JM", VERSION_CHECK_JM, &jm) >= 0)
        return agree(device, KBASE_JM, jm, jm.major == JM_MAJOR);

    int error = kbase_call(device->node, "VERSION_CHECK_CSF", VERSION_CHECK_CSF, &csf);
    if (error >= 0)
        return agree(device, KBASE_CSF, csf, csf.major == CSF_MAJOR);
    /* That is how kbase refuses what it does not know. No privilege would help. */
    return error == -EPERM || error == -EINVAL || error == -EFAULT ? -EOPNOTSUPP : error;
}

/* From "K:r43p0-01eac0(GPL)", or the module's "r43p0-01eac0 (UK version 1.18)". */
static void copy_release(char *release, size_t size, const char *text)
{
    const char *start = text_after(text, "K:") ? text_after(text, "K:") : text;

    (void)text_copy(release, LESSER(size, strcspn(start, " (") + 1), start);
}

static int ask_legacy(struct kbase_device *device)
{
    struct {
        uint64_t header;
        uint32_t flags, padding;
    } flags = {.flags = SYSTEM_MONITOR};
    struct {
        uint64_t header;
        char text[64];
        uint32_t length, padding;
    } release = {0};
    uint8_t bytes[KBASE_UK_PROPERTIES_SIZE] = {0};
    int error = kbase_uk_call(device->node, "UK_SET_FLAGS", UK_SET_FLAGS, &flags);

    if (error < 0)
        return error;
    if (kbase_uk_call(device->node, "UK_GET_VERSION", UK_GET_VERSION, &release) >= 0) {
        release.text[sizeof(release.text) - 1] = '\0';
        copy_release(device->release, sizeof(device->release), release.text);
    }
    error = kbase_uk_call(device->node, "UK_GPU_PROPS", UK_GPU_PROPS, bytes);
    return error < 0 ? error : kbase_parse_uk_properties(bytes, sizeof(bytes), &device->properties);
}

/* Asks for the size, and then for the bytes. Returns the size. */
static int fetch(struct source *node, const char *name, uint32_t number,
                 uint8_t bytes[LARGEST_ANSWER])
{
    struct buffer_query query = {0};
    char size_name[32];

    (void)text_format(size_name, sizeof(size_name), "%s size", name);
    int size = kbase_call(node, size_name, number, &query);
    if (size <= 0 || size > LARGEST_ANSWER)
        return size < 0 ? size : -EBADMSG;

    query = (struct buffer_query){.size = (uint32_t)size};
    int result = source_ioctl(node, &(struct ioctl_request){.name = name,
                                                            .number = number,
                                                            .argument = &query,
                                                            .argument_size = sizeof(query),
                                                            .buffer = bytes,
                                                            .buffer_size = (size_t)size});
    return result < 0 || result == size ? result : -EBADMSG;
}

static int ask_modern(struct kbase_device *device)
{
    uint32_t flags = SYSTEM_MONITOR;
    uint8_t bytes[LARGEST_ANSWER + 1] = {0};
    int result = kbase_call(device->node, "SET_FLAGS", SET_FLAGS, &flags);

    if (result < 0)
        return result;
    if (fetch(device->node, "GET_DDK_VERSION", GET_DDK_VERSION, bytes) > 0)
        copy_release(device->release, sizeof(device->release), (const char *)bytes);
    result = fetch(device->node, "GET_GPUPROPS", GET_GPUPROPS, bytes);
    return result < 0 ? result : kbase_parse_properties(bytes, (size_t)result, &device->properties);
}

int kbase_device_open(struct kbase_device *device, struct kernel *kernel, const char *node)
{
    *device = (struct kbase_device){0};
    int error = source_open(kernel, &device->node, SOURCE_DEVICE, "%s", node);

    if (error >= 0)
        error = check_version(device);
    if (error < 0)
        return error;
    return device->interface == KBASE_UK ? ask_legacy(device) : ask_modern(device);
}

void kbase_device_close(struct kbase_device *device)
{
    source_close(&device->node);
}

bool kbase_has_reader(const struct kbase_device *device)
{
    return device->interface != KBASE_UK || device->major >= LAST_UK_MAJOR;
}

static bool identify_from_sysfs(struct kernel *kernel, const struct gpu *gpu,
                                struct gpu_identity *identity)
{
    char text[128];

    if (kernel_read_line(kernel, text, sizeof(text), "%s/driver/module/version", gpu->path) > 0)
        copy_release(identity->driver_version, sizeof(identity->driver_version), text);
    return kernel_read_line(kernel, text, sizeof(text), "%s/gpuinfo", gpu->path) > 0 &&
           kbase_parse_gpuinfo(text, &identity->id, &identity->cores) == 0;
}

int identify_kbase(struct kernel *kernel, const struct gpu *gpu, struct gpu_identity *identity)
{
    struct kbase_device device;
    int error = kbase_device_open(&device, kernel, gpu->node);
    bool opened = device.node != NULL;

    kbase_device_close(&device);
    /* Asking again would wake the GPU each time, so only a node that stayed shut is worth it. */
    if (error < 0)
        return identify_from_sysfs(kernel, gpu, identity) && opened ? 0 : error;

    *identity = (struct gpu_identity){
        .id = device.properties.id,
        .features = device.properties.features,
        .shader_present = device.properties.shader_present,
        .l2_slices = device.properties.l2_slices,
        .core_groups = device.properties.core_groups,
        .bus_bytes = device.properties.bus_bytes,
        .predates_counters = !kbase_has_reader(&device),
    };
    (void)text_copy(identity->driver_version, sizeof(identity->driver_version), device.release);
    return 0;
}
