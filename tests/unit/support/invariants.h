/* What must hold of every snapshot, whatever the kernel said. A breach is printed, and aborts. */
#pragma once

#include <stddef.h>

#include "common/base.h"
#include "exporter/core/snapshot.h"

_Noreturn void breach(const char *format, ...) PRINTF_LIKE(1);
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : breach("%s:%d: %s", __FILE__, __LINE__, #condition))

bool is_utf8(const char *text, size_t size);
/* UTF-8 with nothing that could steer a terminal. */
bool is_printable(const char *text);

/* Both formats give valid UTF-8, and one line of the right form for each public row. */
void check_bodies(const struct snapshot *snapshot);

/* Remembers the totals of one run. */
struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
/* Values are finite and within their range, no series is there twice, and no total has fallen. */
void ledger_check(struct ledger *ledger, const struct snapshot *snapshot);

/* Such as mali_gpu_jobs_total{0,fragment}. Returns `text`. */
#define SERIES_TEXT_SIZE 512
const char *series_text(const struct snapshot *snapshot, unsigned row, char text[SERIES_TEXT_SIZE]);
