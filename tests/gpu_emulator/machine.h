/* The emulated GPUs, as the driver sees them. */
#include "thread.h"

#define UNWRITTEN 0x5a /* New memory holds this, since a GPU's is not blank either. */
#define NO_GPU (-1)

void start_machine(void);

/* These return the new address and the freed size, or 0 if they cannot. */
u64 allocate(int gpu, u64 size);
u64 release(u64 address);

/* The GPU with one allocation that holds all of these bytes, or NO_GPU. */
int owner_of(u64 address, u64 size);

/* Where the emulator keeps the contents. The address itself would crash the host. */
unsigned char *contents_of(u64 address);

typedef struct {
    u64 longest, total; /* Instructions of one thread, and of all. */
    const char *fault;  /* Or NULL. */
} Outcome;

Outcome run_grid(int gpu, const Kernel *, u64 blocks, u64 threads, u64 shared, const void *given);
