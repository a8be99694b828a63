/* top: the GPU and its users, live. */
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "exporter/commands/commands.h"
#include "exporter/commands/output.h"
#include "exporter/commands/top_feed.h"
#include "exporter/commands/top_screen.h"

/* How long after a tick its snapshot is looked for, and then looked for again. */
#define PUBLISHING_TIME (50 * MILLISECOND)

struct top {
    struct top_feed feed;
    struct readings *before, *now, *spare, storage[3];
    bool fresh;
    struct screen *screen; /* or else: */
    FILE *json;
    unsigned gpu;
    enum top_order order;
    struct top_view view;
};

static void draw(struct top *top, bool is_new)
{
    bool has_gpu = top_view_fill(&top->view, top->before, top->now, top->gpu, top->order);

    if (!top->fresh || !has_gpu) {
        screen_draw(top->screen, NULL,
                    top->fresh ? "The GPU has gone."
                               : "No fresh samples. Has the service stopped?");
        return;
    }
    if (is_new)
        screen_remember(top->screen, &top->view);
    screen_draw(top->screen, &top->view,
                top->view.replay                  ? "replay"
                : top_feed_is_service(&top->feed) ? "from the service"
                                                  : "own samples");
}

static void print_json(struct top *top)
{
    for (unsigned gpu = 0; top_view_fill(&top->view, top->before, top->now, gpu, BY_GPU_TIME);
         gpu++)
        top_view_print_json(top->json, &top->view, top->now->metrics.header.wall_ns);
    (void)fflush(top->json);
}

/* Returns when to look again. */
static int64_t update(struct top *top)
{
    const struct snapshot_header *latest = &top->spare->metrics.header;
    const struct snapshot_header *shown = &top->now->metrics.header;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    top->fresh = top_feed_read(&top->feed, top->spare);
    int64_t period_ns = GREATER(latest->interval_ns, top->feed.settings->sampling_interval);
    /* The snapshot of a flush can follow a tick so closely that rates would be noise. */
    bool is_new = top->fresh && latest->published_ns - shown->published_ns > period_ns / 2;
    if (is_new) {
        struct readings *oldest = top->before;

        top->before = top->now;
        top->now = top->spare;
        top->spare = oldest;
    }
    if (top->screen && (is_new || !top->fresh))
        draw(top, is_new);
    else if (is_new && top->before->metrics.header.published_ns)
        print_json(top);
    if (is_new)
        return GREATER(latest->published_ns + period_ns + LESSER(PUBLISHING_TIME, period_ns / 4),
                       now_ns);
    return now_ns + (top->fresh ? period_ns / 10 : SECOND);
}

/* Returns false to quit. */
static bool take_keys(struct top *top)
{
    bool any = false;

    for (int key; (key = screen_key()) >= 0; any = true) {
        if (key == 'q' || key == 'Q')
            return false;
        if (key == 'm' || key == 'g')
            top->order = key == 'm' ? BY_MEMORY : BY_GPU_TIME;
        if (key == 'n' && reading(top->now, METRIC_GPUS, NO_LABELS) + top->gpu > 1) {
            top->gpu = top->gpu + 1 < reading(top->now, METRIC_GPUS, NO_LABELS) ? top->gpu + 1 : 0;
            screen_remember(top->screen, NULL);
        }
    }
    if (any)
        draw(top, false);
    return true;
}

/* A line takes two samples, and a script gets one however short the duration is. */
static bool owes_a_line(const struct top *top)
{
    return top->json && top->fresh && !top->before->metrics.header.published_ns;
}

static void watch(struct top *top, int64_t duration_ns)
{
    int64_t due_ns = 0, end_ns = duration_ns ? clock_ns(CLOCK_MONOTONIC) + duration_ns : INT64_MAX;
    struct pollfd wanted[] = {
        {.fd = top->feed.session.signals, .events = POLLIN},
        {.fd = top->screen && isatty(STDIN_FILENO) ? STDIN_FILENO : -1, .events = POLLIN},
    };

    for (int64_t now_ns; (now_ns = clock_ns(CLOCK_MONOTONIC)) < end_ns || owes_a_line(top);) {
        if (now_ns >= due_ns)
            due_ns = update(top);
        if (top->json && ferror(top->json))
            return;
        int64_t until_ns = owes_a_line(top) ? due_ns : LESSER(due_ns, end_ns);
        /* A change of size interrupts the wait, and is then read like a key. */
        int ready = poll_until(wanted, COUNT_OF(wanted), until_ns);
        if (ready > 0 && (wanted[0].revents || wanted[1].revents & ~POLLIN))
            return;
        if (ready != 0 && top->screen && !take_keys(top))
            return;
    }
}

static int run_top(struct top *top, const struct settings *settings)
{
    if (top_feed_open(&top->feed, settings) < 0)
        return EXIT_FAILURE;
    if (!top_feed_read(&top->feed, top->spare) ||
        !(reading(top->spare, METRIC_GPUS, NO_LABELS) > 0)) {
        readings_log_problems(top->spare, COLLECTOR_GPU);
        log_error("mali-exporter doctor tells what to do");
        return EXIT_FAILURE;
    }
    if (settings->json)
        top->json = output_open(settings->output);
    else
        top->screen = screen_open();
    if (!top->json && !top->screen)
        return EXIT_FAILURE;
    watch(top, settings->duration);
    screen_close(top->screen);
    return top->json && output_close(top->json, settings->output) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int top_main(const struct invocation *invocation)
{
    struct top *top = calloc(1, sizeof(*top));

    if (!top)
        return EXIT_FAILURE;
    top->before = &top->storage[0];
    top->now = &top->storage[1];
    top->spare = &top->storage[2];
    /* A warning would land in the middle of the screen. */
    if (!invocation->settings.json)
        log_configure(LOG_LEVEL_ERROR, false);
    int status = run_top(top, &invocation->settings);
    top_feed_close(&top->feed);
    free(top);
    return status;
}
