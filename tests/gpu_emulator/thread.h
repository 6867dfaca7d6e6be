/* What a translated kernel and the emulator share. */
#include <math.h>
#include <stdint.h>

typedef uint64_t u64;
typedef int64_t s64;

enum Space { GENERIC, GLOBAL, SHARED, LOCAL };
enum Pause { ENDED, AT_BARRIER, AT_SHUFFLE };

typedef struct {
    u64 index, block_size, block_index, block_count, dynamic_bytes;
    const unsigned char *parameters;
    unsigned char *stack;
    u64 instructions;
    int resume_at; /* 0 at the start, and then the number of the last pause. */
    enum Pause pause;
    u64 offered, source_lane, received; /* Of a shuffle. */
} Thread;

typedef struct {
    const char *name;
    enum Pause (*run)(Thread *, void *registers);
    u64 register_bytes, shared_bytes, stack_bytes, most_threads;
    const unsigned char *constants;
    u64 constant_bytes;
} Kernel;

u64 load(Thread *, enum Space, u64 address, int size);
void store(Thread *, enum Space, u64 address, int size, u64 value);
u64 load_atomically(Thread *, enum Space, u64 address, int size);
void store_atomically(Thread *, enum Space, u64 address, int size, u64 value);
void fault(const char *cause);

#define SHARED_WINDOW 0x7ffe000000000000ULL /* Where generic addresses find shared memory. */

#define F64(bits) (((union { u64 b; double f; }){.b = (bits)}).f)
#define F32(bits) (((union { uint32_t b; float f; }){.b = (uint32_t)(bits)}).f)
#define BITS64(value) (((union { double f; u64 b; }){.f = (value)}).b)
#define BITS32(value) ((u64)((union { float f; uint32_t b; }){.f = (value)}).b)
