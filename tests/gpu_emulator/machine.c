/* Memory that is checked at every access, and a scheduler that runs one thread at a time.

   Two accesses to one address race if either writes, they are not both atomic and of one size, and
   nothing orders them: they are from two blocks of one launch, or from two threads between the same
   barriers. */
#include "machine.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SPAN (1ULL << 36) /* Of addresses. None is used twice, so a stale one always faults. */
#define PAGE 4096ULL
#define MOST_SHARED 49152
#define WARP 32
#define SEVERAL 0x10000u /* In place of a thread's number. */
#define ATOMIC 0x20000u  /* Likewise, with the size of the access added. */

enum Access { READ, WRITE, ATOMIC_READ, ATOMIC_WRITE };

typedef struct {
    uint32_t write_epoch, writer, read_epoch, reader;
} History;

typedef struct {
    u64 start, stop; /* Of the allocation on this page, as offsets. */
    int gpu;
} Page;

static u64 base, used = PAGE;
static unsigned char *contents, shared[MOST_SHARED], *stacks;
static Page *pages;
static History *global_history, shared_history[MOST_SHARED];

/* The launch in hand. An epoch lasts from one of a block's barriers to the next. */
static const Kernel *running;
static int running_gpu;
static u64 shared_bytes, stack_bytes;
static uint32_t epoch, block_epoch, launch_epoch;
static const char *last_fault;
static jmp_buf after_fault;

static void *reserve(u64 size, int protection) {
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void start_machine(void) {
    if (base)
        return;
    base = (u64)reserve(SPAN, PROT_NONE);
    contents = reserve(SPAN, PROT_READ | PROT_WRITE);
    pages = reserve(SPAN / PAGE * sizeof(Page), PROT_READ | PROT_WRITE);
    global_history = reserve(SPAN * sizeof(History), PROT_READ | PROT_WRITE);
}

u64 allocate(int gpu, u64 size) {
    if (size > SPAN - used - 2 * PAGE)
        return 0;
    u64 start = used;
    used += (size + 2 * PAGE - 1) / PAGE * PAGE; /* With a page between two allocations. */
    for (u64 offset = start; offset < start + size; offset += PAGE)
        pages[offset / PAGE] = (Page){start, start + size, gpu};
    memset(contents + start, UNWRITTEN, size);
    return base + start;
}

u64 release(u64 address) {
    u64 start = address - base;
    if (owner_of(address, 1) == NO_GPU || pages[start / PAGE].start != start)
        return 0;
    u64 size = pages[start / PAGE].stop - start;
    for (u64 offset = start; offset < start + size; offset += PAGE)
        pages[offset / PAGE] = (Page){0};
    madvise(contents + start, size, MADV_DONTNEED);
    madvise(global_history + start, size * sizeof(History), MADV_DONTNEED);
    return size;
}

int owner_of(u64 address, u64 size) {
    u64 offset = address - base;
    if (offset >= used || offset + size > pages[offset / PAGE].stop)
        return NO_GPU;
    return pages[offset / PAGE].gpu;
}

unsigned char *contents_of(u64 address) { return contents + (address - base); }

void fault(const char *cause) {
    last_fault = cause;
    longjmp(after_fault, 1);
}

static int is_unordered(uint32_t when, uint32_t who, uint32_t self, uint32_t since) {
    if (when < since || (who == self && self > ATOMIC))
        return 0;
    return when < block_epoch || (when == epoch && who != self);
}

static void check_order(History *past, Thread *thread, enum Access access, int size,
                        uint32_t since) {
    int writes = access == WRITE || access == ATOMIC_WRITE;
    uint32_t self = access == READ || access == WRITE ? thread->index : ATOMIC + size;
    if (is_unordered(past->write_epoch, past->writer, self, since))
        fault("a race with an earlier write");
    if (writes && is_unordered(past->read_epoch, past->reader, self, since))
        fault("a race with an earlier read");
    if (writes) {
        past->write_epoch = epoch;
        past->writer = self;
    } else if (past->read_epoch == epoch) {
        past->reader = past->reader == self ? self : SEVERAL;
    } else if (past->read_epoch < since || past->read_epoch >= block_epoch) {
        /* Otherwise it is another block's read, which no barrier will ever order. */
        past->read_epoch = epoch;
        past->reader = self;
    }
}

static void *checked(Thread *thread, enum Space space, u64 address, int size, enum Access access) {
    if (address & (size - 1))
        fault("a misaligned address");
    if (space == GENERIC && address - SHARED_WINDOW < 1ULL << 32) {
        address -= SHARED_WINDOW;
        space = SHARED;
    }
    if (space == SHARED) {
        if (address >= shared_bytes || address + size > shared_bytes)
            fault("an access outside shared memory");
        check_order(shared_history + address, thread, access, size, block_epoch);
        return shared + address;
    }
    if (space != LOCAL && owner_of(address, size) == running_gpu) {
        check_order(global_history + (address - base), thread, access, size, launch_epoch);
        return contents_of(address);
    }
    if (space != GLOBAL && address - (u64)thread->stack < running->stack_bytes)
        return (void *)address;
    if (access == READ && address - (u64)running->constants < running->constant_bytes)
        return (void *)address;
    fault("an access outside this GPU's allocations");
    return NULL;
}

static u64 read_from(const void *place, int size) {
    switch (size) {
    case 1: return *(const uint8_t *)place;
    case 2: return *(const uint16_t *)place;
    case 4: return *(const uint32_t *)place;
    default: return *(const u64 *)place;
    }
}

u64 load(Thread *thread, enum Space space, u64 address, int size) {
    return read_from(checked(thread, space, address, size, READ), size);
}

u64 load_atomically(Thread *thread, enum Space space, u64 address, int size) {
    return read_from(checked(thread, space, address, size, ATOMIC_READ), size);
}

void store(Thread *thread, enum Space space, u64 address, int size, u64 value) {
    memcpy(checked(thread, space, address, size, WRITE), &value, size);
}

void store_atomically(Thread *thread, enum Space space, u64 address, int size, u64 value) {
    memcpy(checked(thread, space, address, size, ATOMIC_WRITE), &value, size);
}

static void require_same_pause(const Thread *one, const Thread *other) {
    if (one->pause != other->pause || (one->pause != ENDED && one->resume_at != other->resume_at))
        fault("threads that do not reach the same barrier or shuffle");
}

/* Run a warp to its next barrier, or to its end. */
static void run_warp(Thread *lanes, unsigned char *registers) {
    for (;;) {
        for (int turn = 0; turn < WARP; turn++) {
            int lane = epoch % 2 ? turn : WARP - 1 - turn; /* No order may be relied on. */
            void *own = registers + lane * running->register_bytes;
            lanes[lane].pause = running->run(lanes + lane, own);
        }
        for (int lane = 1; lane < WARP; lane++)
            require_same_pause(lanes, lanes + lane);
        if (lanes->pause != AT_SHUFFLE)
            return;
        for (int lane = 0; lane < WARP; lane++)
            lanes[lane].received = lanes[lanes[lane].source_lane % WARP].offered;
    }
}

static void run_block(Thread *threads, u64 count, unsigned char *registers) {
    block_epoch = epoch + 1;
    memset(shared, UNWRITTEN, shared_bytes);
    memset(stacks, UNWRITTEN, stack_bytes * count);
    do {
        epoch++;
        for (u64 turn = 0; turn < count; turn += WARP) {
            u64 first = epoch % 2 ? turn : count - WARP - turn;
            run_warp(threads + first, registers + first * running->register_bytes);
        }
        for (u64 first = WARP; first < count; first += WARP)
            require_same_pause(threads, threads + first);
    } while (threads->pause != ENDED);
}

Outcome run_grid(int gpu, const Kernel *kernel, u64 blocks, u64 count, u64 dynamic,
                 const void *given) {
    static Outcome outcome; /* Not on the stack, where a fault's jump would lose it. */
    outcome = (Outcome){0};
    running = kernel;
    running_gpu = gpu;
    shared_bytes = kernel->shared_bytes + dynamic;
    if (!blocks || blocks >> 31 || !count || count % WARP || count > kernel->most_threads ||
        shared_bytes > MOST_SHARED)
        return (Outcome){.fault = "a grid that the kernel does not allow"};

    Thread *threads = malloc(count * sizeof(Thread));
    unsigned char *registers = malloc(count * kernel->register_bytes);
    stack_bytes = (kernel->stack_bytes / 64 + 1) * 64;
    stacks = aligned_alloc(64, stack_bytes * count);
    launch_epoch = epoch + 1;
    if (setjmp(after_fault))
        outcome.fault = last_fault;
    else
        for (u64 block = blocks; block--;) {
            for (u64 index = 0; index < count; index++)
                threads[index] = (Thread){index,   count, block, blocks,
                                          dynamic, given, stacks + index * stack_bytes};
            run_block(threads, count, registers);
            for (u64 index = 0; index < count; index++) {
                outcome.total += threads[index].instructions;
                if (threads[index].instructions > outcome.longest)
                    outcome.longest = threads[index].instructions;
            }
        }
    free(threads);
    free(registers);
    free(stacks);
    return outcome;
}
