#include "collectors/frames/refresh.h"

#include <math.h>
#include <stdbool.h>

#include "common/base.h"
#include "common/clock.h"

#define MEASURING_TIME (400 * MILLISECOND)
/* For displays that have no refresh of their own to count, such as those on SPI. */
#define NOMINAL_HERTZ 60

static bool is_near(double hertz, unsigned other, double tolerance)
{
    return fabs(hertz - other) <= tolerance * other;
}

/* The rate names the histogram's buckets, so 59.94 and 60.3 must come out the same. */
static unsigned round_rate(double hertz)
{
    static const unsigned usual[] = {24, 30, 40, 50, 60, 75, 90, 100, 120, 144, 165, 240};

    for (unsigned i = 0; i < COUNT_OF(usual); i++)
        if (is_near(hertz, usual[i], 0.05))
            return usual[i];
    return hertz >= 1 && hertz <= 1000 ? (unsigned)(hertz + 0.5) : NOMINAL_HERTZ;
}

void refresh_rate_add(struct refresh_rate *rate, int64_t interval_ns, uint32_t refreshes)
{
    unsigned hertz;

    rate->elapsed_ns += interval_ns;
    rate->refreshes += refreshes;
    if (rate->elapsed_ns < MEASURING_TIME)
        return;
    hertz = round_rate((double)rate->refreshes / to_seconds(rate->elapsed_ns));
    /* A new mode has to show twice running. */
    if (!rate->hertz || (hertz == rate->candidate && !is_near(hertz, rate->hertz, 0.1)))
        rate->hertz = hertz;
    *rate = (struct refresh_rate){.hertz = rate->hertz, .candidate = hertz};
}
