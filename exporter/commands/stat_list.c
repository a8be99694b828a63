/* stat --list */
#include <stdlib.h>

#include "collectors/hwcnt/models.h"
#include "collectors/report.h"
#include "common/json.h"
#include "exporter/commands/stat.h"

static void print_table(FILE *out, const char *name, const struct gpu_model *model)
{
    (void)fprintf(out, "Counters of the %s. -e takes a name or an identity.\n\n", name);
    (void)fprintf(out, "%-8s %-34s %-12s %s\n", "BLOCK", "NAME", "UNIT", "IDENTITY");
    for (size_t i = 0; i < gpu_model_counter_count(model); i++) {
        struct hwcnt_counter counter = gpu_model_counter(model, i);

        (void)fprintf(out, "%-8s %-34s %-12s %s\n", hwcnt_block_name(counter.block), counter.name,
                      *counter.unit ? counter.unit : "undocumented",
                      *counter.identity ? counter.identity : "-");
    }
}

static void print_json(struct json *json, const char *gpu, const struct gpu_model *model)
{
    for (size_t i = 0; i < gpu_model_counter_count(model); i++) {
        struct hwcnt_counter counter = gpu_model_counter(model, i);

        json_open(json, NULL, '{');
        json_text(json, "gpu", gpu);
        json_text(json, "block", hwcnt_block_name(counter.block));
        json_text(json, "name", counter.name);
        json_text(json, "unit", *counter.unit ? counter.unit : NULL);
        json_text(json, "identity", *counter.identity ? counter.identity : NULL);
        json_close(json, '}');
    }
}

bool stat_list_counters(FILE *out, const struct readings *readings, bool as_json)
{
    struct json json = {.out = out};
    bool any = false;

    FOR_EACH_ROW (row, &readings->metrics, METRIC_GPU_INFO) {
        const char *gpu = snapshot_label(&readings->metrics, row, 0);
        const char *id = reading_label(readings, METRIC_GPU_DETAIL, LABELS(gpu), "id");
        const struct gpu_model *model = id ? gpu_model_find(strtoull(id, NULL, 16)) : NULL;

        if (!model)
            continue;
        if (as_json && !any)
            json_open(&json, NULL, '[');
        if (as_json)
            print_json(&json, gpu, model);
        else
            print_table(out, reading_label(readings, METRIC_GPU_INFO, LABELS(gpu), "model"), model);
        any = true;
    }
    if (as_json && any)
        (void)fputs("]\n", out);
    return any;
}
