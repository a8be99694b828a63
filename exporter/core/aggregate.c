#include "exporter/core/aggregate.h"

#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"
#include "exporter/core/busy.h"
#include "exporter/core/clients.h"
#include "exporter/core/layout.h"

int aggregate_init(struct aggregate *aggregate)
{
    aggregate->metrics = calloc(1, sizeof(struct snapshot));
    aggregate->private_rows = calloc(1, sizeof(struct snapshot));
    return aggregate->metrics && aggregate->private_rows ? 0 : -ENOMEM;
}

void aggregate_release(struct aggregate *aggregate)
{
    for (unsigned index = 0; index < MAX_GPUS; index++) {
        aggregate_remove_gpu(aggregate, index);
        clients_free(aggregate->clients[index]);
    }
    store_release(&aggregate->store);
    free(aggregate->metrics);
    free(aggregate->private_rows);
}

void aggregate_configure(struct aggregate *aggregate, const struct settings *settings)
{
    store_set_window(&aggregate->store,
                     window_shape(settings->sampling_interval, settings->sampling_window));
    aggregate->metrics->header.interval_ns = settings->sampling_interval;
    aggregate->private_rows->header.interval_ns = settings->sampling_interval;
}

void aggregate_remove_gpu(struct aggregate *aggregate, unsigned index)
{
    struct gpu_figures *figures = aggregate->gpus[index];

    if (!figures)
        return;
    store_withdraw(&aggregate->store, &figures->feed);
    busy_free(figures->busy);
    report_release(&figures->report);
    free(figures);
    aggregate->gpus[index] = NULL;
}

int aggregate_add_gpu(struct aggregate *aggregate, const struct gpu *gpu,
                      const struct settings *settings)
{
    struct clients **clients = &aggregate->clients[gpu->index];
    struct gpu_figures *figures = calloc(1, sizeof(*figures));

    if (!figures)
        return -ENOMEM;
    aggregate->gpus[gpu->index] = figures;
    figures->report.gpu = gpu->index;
    figures->busy = busy_new(settings);
    if (!*clients)
        *clients = clients_new();
    if (!figures->busy || !*clients) {
        aggregate_remove_gpu(aggregate, gpu->index);
        return -ENOMEM;
    }
    clients_rebase(*clients);
    clients_set_gpu_count(*clients, gpu->gpu_count);
    if (settings->collector_on[COLLECTOR_APPS])
        figures->clients = *clients;
    return 0;
}

void aggregate_take(struct aggregate *aggregate, struct feed *feed, struct report *report,
                    struct moment moment)
{
    struct gpu_figures *gpu = aggregate->gpus[report->gpu];

    if (!report->unchanged)
        store_take(&aggregate->store, feed, report, moment.elapsed_ns);
    if (!gpu)
        return;
    for (unsigned i = 0; i < report->span_count; i++)
        busy_take_span(gpu->busy, report->spans[i].source, &report->spans[i].span);
    if (report->has_clock)
        busy_take_clock(gpu->busy, report->mean_hertz, report->top_hertz, moment.now_ns);
    if (report->has_observed)
        busy_take_observed(gpu->busy, report->observed_from_ns, report->observed_to_ns,
                           moment.now_ns);
    if (report->has_clients && gpu->clients)
        clients_take(gpu->clients, report->client_source, report->usages.items,
                     (unsigned)report->usages.count, report->client_seconds, moment.elapsed_ns);
}

void aggregate_settle(struct aggregate *aggregate, struct moment moment)
{
    aggregate->lacks_busy_source = false;
    for (unsigned index = 0; index < MAX_GPUS; index++) {
        struct gpu_figures *gpu = aggregate->gpus[index];

        if (!gpu)
            continue;
        report_begin(&gpu->report, true);
        if (!busy_report(gpu->busy, &gpu->report, moment.now_ns, moment.elapsed_ns))
            aggregate->lacks_busy_source = true;
        if (gpu->clients)
            clients_report(gpu->clients, &gpu->report, moment.elapsed_ns);
        store_take(&aggregate->store, &gpu->feed, &gpu->report, moment.elapsed_ns);
    }
}

static void stamp(struct snapshot_header *header, struct moment moment, int64_t published_ns,
                  int64_t wall_ns)
{
    header->tick++;
    header->published_ns = published_ns;
    header->wall_ns = wall_ns;
    header->sampled_ns = moment.now_ns;
    header->elapsed_ns = moment.elapsed_ns;
}

void aggregate_publish(struct aggregate *aggregate, struct moment moment)
{
    int64_t published_ns = clock_ns(CLOCK_MONOTONIC), wall_ns = clock_ns(CLOCK_REALTIME);

    layout_update(&aggregate->store, aggregate->metrics, aggregate->private_rows,
                  &aggregate->over_limit);
    store_sweep(&aggregate->store, moment.elapsed_ns);
    stamp(&aggregate->metrics->header, moment, published_ns, wall_ns);
    stamp(&aggregate->private_rows->header, moment, published_ns, wall_ns);
}
