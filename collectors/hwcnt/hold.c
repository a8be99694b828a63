#include "collectors/hwcnt/hold.h"

#include <math.h>

/* Long enough to contain a sleep at one frame a second, and short of a 1 s tick that came early. */
#define SPAN_SECONDS 0.9

/* Holding a GPU that sleeps this share of the time costs next to nothing. */
#define NEGLIGIBLE_SLEEP 0.02

/* Drivers power down after 50 ms without work, so fewer jobs a second keep it up only if long. */
#define WAKEFUL_JOB_RATE 20.0

/* Work that falls under this share of the usual is a reason to look again at once. */
#define SLUMP 0.25

#define RECHECK_SECONDS 60.0

/* One span of holding after each such pause keeps an idle GPU up for 3% of the time. */
#define UNSEEN_PAUSE_SECONDS 30.0

static void start_span(struct hold *hold)
{
    hold->span_seconds = 0;
    hold->span_asleep = 0;
    hold->span_work = (struct hold_work){0};
}

bool hold_should_take(struct hold *hold, double seconds, double asleep)
{
    hold->span_seconds += seconds;
    hold->span_asleep += asleep;
    if (hold->span_seconds < SPAN_SECONDS)
        return false;

    bool stayed_awake = hold->span_asleep <= NEGLIGIBLE_SLEEP * hold->span_seconds;
    if (!stayed_awake)
        hold->has_usual = false;
    hold->held_seconds = 0;
    start_span(hold);
    return stayed_awake;
}

bool hold_should_take_unseen(struct hold *hold, double seconds)
{
    hold->span_seconds += seconds;
    if (hold->slumped && hold->span_seconds < UNSEEN_PAUSE_SECONDS)
        return false;
    *hold = (struct hold){0};
    return true;
}

bool hold_should_release(struct hold *hold, double seconds, struct hold_work work)
{
    hold->held_seconds += seconds;
    hold->span_seconds += seconds;
    hold->span_work.cycles += work.cycles;
    hold->span_work.jobs += work.jobs;
    if (hold->span_seconds < SPAN_SECONDS)
        return false;

    struct hold_work rate = {hold->span_work.cycles / hold->span_seconds,
                             hold->span_work.jobs / hold->span_seconds};
    start_span(hold);
    if (!hold->has_usual)
        hold->usual = (struct hold_work){rate.cycles, fmax(rate.jobs, WAKEFUL_JOB_RATE)};
    hold->has_usual = true;

    hold->slumped =
        rate.cycles < SLUMP * hold->usual.cycles || rate.jobs < SLUMP * hold->usual.jobs;
    if (!hold->slumped && hold->held_seconds < RECHECK_SECONDS) {
        /* A GPU that is up for other reasons may start work later, and then stop again. */
        hold->usual.cycles = fmax(hold->usual.cycles, SLUMP * rate.cycles);
        hold->usual.jobs = fmax(hold->usual.jobs, SLUMP * rate.jobs);
        return false;
    }
    /* If the GPU now stays awake without us, this little work is enough to keep it so. */
    hold->usual = rate;
    return true;
}

bool hold_is_rechecking(const struct hold *hold)
{
    return hold->has_usual && !hold->slumped;
}
