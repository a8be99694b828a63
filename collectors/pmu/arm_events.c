#include "collectors/pmu/arm_events.h"

#include <errno.h>
#include <string.h>

#define SHARED_EVENTS 0x1e

/* clang-format off */
const char *const arm_event_names[] = {
    /* ARMv7 and ARMv8, each at its number. */
    "sw_incr", "l1i_cache_refill", "l1i_tlb_refill", "l1d_cache_refill", "l1d_cache",
    "l1d_tlb_refill", "ld_retired", "st_retired", "inst_retired", "exc_taken", "exc_return",
    "cid_write_retired", "pc_write_retired", "br_immed_retired", "br_return_retired",
    "unaligned_ldst_retired", "br_mis_pred", "cpu_cycles", "br_pred", "mem_access", "l1i_cache",
    "l1d_cache_wb", "l2d_cache", "l2d_cache_refill", "l2d_cache_wb", "bus_access", "memory_error",
    "inst_spec", "ttbr_write_retired", "bus_cycles",
    /* ARMv8 and later. */
    "l1d_cache_allocate", "l2d_cache_allocate", "br_retired", "br_mis_pred_retired",
    "stall_frontend", "stall_backend", "l1d_tlb", "l1i_tlb", "l2i_cache", "l2i_cache_refill",
    "l3d_cache_allocate", "l3d_cache_refill", "l3d_cache", "l3d_cache_wb", "l2d_tlb_refill",
    "l2i_tlb_refill", "l2d_tlb", "l2i_tlb", "remote_access", "ll_cache", "ll_cache_miss",
    "dtlb_walk", "itlb_walk", "ll_cache_rd", "ll_cache_miss_rd", "remote_access_rd",
    "l1d_cache_lmiss_rd", "op_retired", "op_spec", "stall", "stall_slot_backend",
    "stall_slot_frontend", "stall_slot", "sample_pop", "sample_feed", "sample_filtrate",
    "sample_collision", "cnt_cycles", "stall_backend_mem", "l1i_cache_lmiss", "l2d_cache_lmiss_rd",
    "l2i_cache_lmiss", "l3d_cache_lmiss_rd", "trb_wrap", "trb_trig", "trcextout0", "trcextout1",
    "trcextout2", "trcextout3", "cti_trigout4", "cti_trigout5", "cti_trigout6", "cti_trigout7",
    "ldst_align_lat", "ld_align_lat", "st_align_lat", "mem_access_checked", "mem_access_checked_rd",
    "mem_access_checked_wr",
    NULL,
};
/* clang-format on */

int arm_event_number(const char *name)
{
    for (int number = 0; number < SHARED_EVENTS; number++)
        if (strcmp(name, arm_event_names[number]) == 0)
            return number;
    return -ENOENT;
}
