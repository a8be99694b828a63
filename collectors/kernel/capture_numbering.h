/* Numbers byte strings 1, 2, 3... in the order in which they are first seen. Starts zeroed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct numbering {
    void *tree;
    uint32_t count;
};

/* 0 if the bytes have no number. */
uint32_t numbering_find(const struct numbering *numbering, const void *bytes, size_t size);
/* Their number, new if they had none; 0 without memory. */
uint32_t numbering_add(struct numbering *numbering, const void *bytes, size_t size);
void numbering_release(struct numbering *numbering);
