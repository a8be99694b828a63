/*
 * A 60 Hz display controller: as much of the i.MX28's LCDIF as the kernel's mxsfb driver needs to
 * flip pages. Nothing is scanned out. The numbers here must agree with dts/display.dtsi.
 */
#include "mali.h"

#define DISPLAY_BASE 0x0b020000
#define DISPLAY_WINDOW_SIZE 0x1000
#define DISPLAY_SPI 110
#define FRAME_NS (NANOSECONDS_PER_SECOND / 60)

/* Each register is followed by two addresses that set and clear its bits. */
enum {
    REGISTER_STRIDE = 0x10,
    ALIAS_SET = 0x4,
    ALIAS_CLEAR = 0x8
};
enum {
    CTRL,
    CTRL1
};

#define CTRL_RUN BIT(0)
#define CTRL_DOTCLK_MODE BIT(17)
#define CTRL1_FRAME_DONE BIT(9)
#define CTRL1_FRAME_DONE_ENABLE BIT(13)

#define TYPE_BOARD_DISPLAY "board-display"
OBJECT_DECLARE_SIMPLE_TYPE(BoardDisplay, BOARD_DISPLAY)

struct BoardDisplay {
    DeviceState parent;
    MemoryRegion window;
    qemu_irq irq;
    QEMUTimer *timer;
    uint32_t registers[DISPLAY_WINDOW_SIZE / REGISTER_STRIDE];
};

static void update_outputs(BoardDisplay *display)
{
    uint32_t ctrl1 = display->registers[CTRL1];
    int64_t frame = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) / FRAME_NS;

    qemu_set_irq(display->irq, ctrl1 & CTRL1_FRAME_DONE && ctrl1 & CTRL1_FRAME_DONE_ENABLE);
    if (!(display->registers[CTRL] & CTRL_RUN))
        timer_del(display->timer);
    else if (!timer_pending(display->timer))
        timer_mod(display->timer, (frame + 1) * FRAME_NS);
}

static void frame_done(void *opaque)
{
    BoardDisplay *display = opaque;

    display->registers[CTRL1] |= CTRL1_FRAME_DONE;
    update_outputs(display);
}

static uint64_t register_read(void *opaque, hwaddr offset, unsigned size)
{
    const BoardDisplay *display = opaque;

    return display->registers[offset / REGISTER_STRIDE];
}

static void register_write(void *opaque, hwaddr offset, uint64_t value, unsigned size)
{
    BoardDisplay *display = opaque;
    uint32_t *target = &display->registers[offset / REGISTER_STRIDE];

    if (offset % REGISTER_STRIDE == ALIAS_SET)
        *target |= value;
    else if (offset % REGISTER_STRIDE == ALIAS_CLEAR)
        *target &= ~value;
    else
        *target = value;

    /* The driver stops the controller by leaving this mode, and waits for RUN to fall. */
    if (!(display->registers[CTRL] & CTRL_DOTCLK_MODE))
        display->registers[CTRL] &= ~CTRL_RUN;
    update_outputs(display);
}

static const MemoryRegionOps register_ops = {
    .read = register_read,
    .write = register_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = {.min_access_size = 4, .max_access_size = 4},
};

static void realize(DeviceState *device, Error **errp)
{
    BoardDisplay *display = BOARD_DISPLAY(device);
    Object *gic = object_resolve_path_type("", "arm_gic", NULL);

    if (!gic) {
        error_setg(errp, "needs -machine virt,gic-version=2");
        return;
    }
    display->irq = qdev_get_gpio_in(DEVICE(gic), DISPLAY_SPI);
    display->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, frame_done, display);
    memory_region_init_io(&display->window, OBJECT(display), &register_ops, display,
                          TYPE_BOARD_DISPLAY, DISPLAY_WINDOW_SIZE);
    memory_region_add_subregion(get_system_memory(), DISPLAY_BASE, &display->window);
}

static void class_init(ObjectClass *class, void *data)
{
    DEVICE_CLASS(class)->realize = realize;
}

static const TypeInfo types[] = {{
    .name = TYPE_BOARD_DISPLAY,
    .parent = TYPE_DEVICE,
    .instance_size = sizeof(BoardDisplay),
    .class_init = class_init,
}};
DEFINE_TYPES(types)
