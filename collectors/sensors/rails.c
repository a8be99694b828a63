#include "collectors/sensors/rails.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

#define HWMON_CLASS "/sys/class/hwmon"
#define HARDKERNEL_DRIVER "/sys/bus/i2c/drivers/INA231"
#define ODROID_XU3 "hardkernel,odroid-xu3"

/* Rails that sysfs does not name. Only one that feeds nothing but the GPU is marked as its own. */
static const struct known_rail {
    const char *board; /* in the device tree's compatible */
    const char *address;
    const char *name;
    bool is_gpu;
} known_rails[] = {
    {ODROID_XU3, "0040", "a15", false},
    {ODROID_XU3, "0041", "memory", false},
    {ODROID_XU3, "0044", "gpu", true},
    {ODROID_XU3, "0045", "a7", false},
};

static bool board_is(struct kernel *kernel, const char *board)
{
    char names[512];
    ssize_t length = kernel_read(kernel, names, sizeof(names), "/proc/device-tree/compatible");

    /* That is a link to this, which ProcSubset= hides and --path.rootfs may not follow. */
    if (length < 0)
        length =
            kernel_read(kernel, names, sizeof(names), "/sys/firmware/devicetree/base/compatible");
    FOR_EACH_NAME (name, names, length) {
        if (strcmp(name, board) == 0)
            return true;
    }
    return false;
}

/* The device is "BUS-ADDRESS". Hardkernel's own driver is proof enough of the board. */
static const struct known_rail *find_known(struct kernel *kernel, const char *device,
                                           bool hardkernel)
{
    const char *dash = strrchr(device, '-');

    for (size_t i = 0; dash && i < COUNT_OF(known_rails); i++) {
        const struct known_rail *known = &known_rails[i];

        if (strcmp(dash + 1, known->address) == 0 &&
            (hardkernel ? strcmp(known->board, ODROID_XU3) == 0 : board_is(kernel, known->board)))
            return known;
    }
    return NULL;
}

static bool has_file(struct kernel *kernel, const struct rail *rail, const char *name)
{
    return kernel_find(kernel, "%s/%s", rail->folder, name) == 0;
}

static bool locate(struct kernel *kernel, struct rail *rail)
{
    if (rail->hardkernel)
        return strchr(rail->entry, '-') &&
               text_format(rail->folder, sizeof(rail->folder), HARDKERNEL_DRIVER "/%s",
                           rail->entry) &&
               has_file(kernel, rail, "sensor_W");
    (void)text_format(rail->folder, sizeof(rail->folder), HWMON_CLASS "/%s", rail->entry);
    if (has_file(kernel, rail, "power1_input"))
        return true;
    /* Old drivers keep their files in the chip's own folder. */
    (void)text_format(rail->folder, sizeof(rail->folder), HWMON_CLASS "/%s/device", rail->entry);
    return has_file(kernel, rail, "power1_input");
}

/* Its label, or a name that the board gave ("ina226_u76"), or else the chip and its address. */
static bool name_rail(struct kernel *kernel, struct rail *rail, const char *device)
{
    char chip[48] = "ina231";

    if (kernel_read_line(kernel, rail->name, sizeof(rail->name), "%s/label", rail->folder) > 0)
        return true;
    if (!rail->hardkernel &&
        kernel_read_line(kernel, chip, sizeof(chip), "%s/name", rail->folder) <= 0)
        return false;
    if (strpbrk(chip, "_-") || !device[0])
        (void)text_copy(rail->name, sizeof(rail->name), chip);
    else
        (void)text_format(rail->name, sizeof(rail->name), "%s-%s", chip, device);
    return true;
}

bool describe_rail(const struct environment *env, const char *entry, struct rail *rail)
{
    const char *wanted = env->settings->sensors_gpu_rail, *device = entry;
    char path[KERNEL_PATH_SIZE];

    *rail = (struct rail){.hardkernel = !text_after(entry, "hwmon")};
    if (!text_copy(rail->entry, sizeof(rail->entry), entry) || !locate(env->kernel, rail))
        return false;
    if (!rail->hardkernel) {
        if (kernel_resolve(env->kernel, path, sizeof(path), HWMON_CLASS "/%s/device", entry) < 0)
            path[0] = '\0';
        /* Reading the sensor of a graphics card can wake it. */
        if (strstr(path, "/pci"))
            return false;
        device = text_basename(path);
    }
    const struct known_rail *known = find_known(env->kernel, device, rail->hardkernel);
    if (known)
        (void)text_copy(rail->name, sizeof(rail->name), known->name);
    else if (!name_rail(env->kernel, rail, device))
        return false;
    rail->is_gpu = wanted[0] ? strcmp(wanted, rail->name) == 0 : known && known->is_gpu;
    return true;
}

static bool is_repeated(const struct rail *rails, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(rails[i].name, rails[count].name) == 0)
            return true;
    return false;
}

int find_rails(const struct environment *env, struct rail rails[MAX_RAILS])
{
    static const char *const folders[] = {HWMON_CLASS, HARDKERNEL_DRIVER};
    char names[2048];
    int count = 0;

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        ssize_t length = kernel_list(env->kernel, names, sizeof(names), "%s", folders[i]);

        if (length < 0 && length != -ENOENT)
            return (int)length;
        FOR_EACH_NAME (entry, names, length) {
            if (count < MAX_RAILS && describe_rail(env, entry, &rails[count]) &&
                !is_repeated(rails, count))
                count++;
        }
    }
    return count;
}

int parse_microwatts(const char *text, int64_t *microwatts)
{
    uint64_t watts, millionths;

    if (!text_take_u64(&text, &watts) || watts > UINT32_MAX || *text++ != '.' ||
        strspn(text, "0123456789") != 6 || !text_take_u64(&text, &millionths) ||
        text[strspn(text, "\n")])
        return -EBADMSG;
    *microwatts = (int64_t)(watts * 1000000 + millionths);
    return 0;
}
