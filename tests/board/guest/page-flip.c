/* Presents frames on the board's display at a given rate, or only waits for its vertical blanks. */
#include <stdio.h>
#include <unistd.h>

#include "gpu.h"

#define USAGE                                                                                      \
    "usage: page-flip [-m flip|vblank|vblank-event] [-r PER_SECOND] [-t SECONDS] [-w SECONDS]"
#define DISPLAY_NODE "/dev/dri/card1"
#define REFRESH_HZ 60

struct display {
    int fd;
    uint32_t crtc;
    uint32_t framebuffers[2];
    unsigned front;
};

/* Waits for one frame and returns the time of its vertical blank. */
typedef double frame_function(struct display *display);

static uint32_t add_framebuffer(int fd, const struct drm_mode_modeinfo *mode)
{
    struct drm_mode_create_dumb buffer = {
        .width = mode->hdisplay, .height = mode->vdisplay, .bpp = 32};
    struct drm_mode_fb_cmd framebuffer = {
        .width = mode->hdisplay, .height = mode->vdisplay, .bpp = 32, .depth = 24};

    MUST_IOCTL(fd, DRM_IOCTL_MODE_CREATE_DUMB, &buffer);
    framebuffer.pitch = buffer.pitch;
    framebuffer.handle = buffer.handle;
    MUST_IOCTL(fd, DRM_IOCTL_MODE_ADDFB, &framebuffer);
    return framebuffer.fb_id;
}

static struct display switch_on(void)
{
    struct display display = {.fd = open(DISPLAY_NODE, O_RDWR | O_CLOEXEC)};
    struct drm_mode_get_connector connector = {0};
    struct drm_mode_card_res resources = {
        .crtc_id_ptr = (uintptr_t)&display.crtc,
        .count_crtcs = 1,
        .connector_id_ptr = (uintptr_t)&connector.connector_id,
        .count_connectors = 1,
    };
    struct drm_mode_crtc crtc = {
        .set_connectors_ptr = (uintptr_t)&connector.connector_id,
        .count_connectors = 1,
        .mode_valid = 1,
    };

    if (display.fd < 0)
        err(1, DISPLAY_NODE " (was the board started with --display?)");
    MUST_IOCTL(display.fd, DRM_IOCTL_MODE_GETRESOURCES, &resources);
    /* The first call finds the panel's one mode, and the second fetches it. */
    MUST_IOCTL(display.fd, DRM_IOCTL_MODE_GETCONNECTOR, &connector);
    connector.count_props = connector.count_encoders = 0;
    connector.count_modes = 1;
    connector.modes_ptr = (uintptr_t)&crtc.mode;
    MUST_IOCTL(display.fd, DRM_IOCTL_MODE_GETCONNECTOR, &connector);

    for (int i = 0; i < 2; i++)
        display.framebuffers[i] = add_framebuffer(display.fd, &crtc.mode);
    crtc.crtc_id = display.crtc;
    crtc.fb_id = display.framebuffers[0];
    MUST_IOCTL(display.fd, DRM_IOCTL_MODE_SETCRTC, &crtc);
    return display;
}

static double read_event(const struct display *display, uint32_t type)
{
    struct drm_event_vblank event;

    if (read(display->fd, &event, sizeof(event)) != sizeof(event) || event.base.type != type)
        errx(1, "no event of type %u", type);
    return event.tv_sec + event.tv_usec / 1e6;
}

static double flip(struct display *display)
{
    struct drm_mode_crtc_page_flip request = {
        .crtc_id = display->crtc,
        .fb_id = display->framebuffers[!display->front],
        .flags = DRM_MODE_PAGE_FLIP_EVENT,
    };

    MUST_IOCTL(display->fd, DRM_IOCTL_MODE_PAGE_FLIP, &request);
    display->front = !display->front;
    return read_event(display, DRM_EVENT_FLIP_COMPLETE);
}

static double wait_for_vblank(struct display *display)
{
    union drm_wait_vblank wait = {.request = {.type = _DRM_VBLANK_RELATIVE, .sequence = 1}};

    MUST_IOCTL(display->fd, DRM_IOCTL_WAIT_VBLANK, &wait);
    return (double)wait.reply.tval_sec + (double)wait.reply.tval_usec / 1e6;
}

static double wait_for_vblank_event(struct display *display)
{
    union drm_wait_vblank wait = {
        .request = {.type = _DRM_VBLANK_RELATIVE | _DRM_VBLANK_EVENT, .sequence = 1}};

    MUST_IOCTL(display->fd, DRM_IOCTL_WAIT_VBLANK, &wait);
    return read_event(display, DRM_EVENT_VBLANK);
}

int main(int argc, char **argv)
{
    frame_function *next_frame = flip;
    double rate = REFRESH_HZ, seconds = 5, linger = 0;

    for (int option; (option = getopt(argc, argv, "m:r:t:w:")) != -1;) {
        if (option == 'm' && strcmp(optarg, "flip") == 0)
            next_frame = flip;
        else if (option == 'm' && strcmp(optarg, "vblank") == 0)
            next_frame = wait_for_vblank;
        else if (option == 'm' && strcmp(optarg, "vblank-event") == 0)
            next_frame = wait_for_vblank_event;
        else if (option == 'r')
            rate = number(optarg, REFRESH_HZ);
        else if (option == 't')
            seconds = number(optarg, 1e6);
        else if (option == 'w')
            linger = number(optarg, 1e6);
        else
            errx(2, USAGE);
    }
    if (optind < argc)
        errx(2, USAGE);

    struct display display = switch_on();
    unsigned frames = nearest(seconds * rate);
    double first = 0, last = 0;

    /* Each request is made early in the refresh period at whose end the frame is due. */
    for (unsigned frame = 0; frame < frames; frame++) {
        if (frame > 0)
            sleep_until(last + 1 / rate - 0.75 / REFRESH_HZ);
        last = next_frame(&display);
        if (frame == 0)
            first = last;
    }
    printf("frames=%u elapsed=%.6f\n", frames, last - first);
    (void)fflush(stdout);
    sleep_until(now() + linger);
    return 0;
}
