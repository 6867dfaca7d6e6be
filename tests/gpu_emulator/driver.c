/* The functions of NVIDIA's driver that hornbeam calls, with their rules.

   Work is done as it is queued, but the host sees a queued copy only once it has waited. FOLDER,
   which the build defines, holds the translated kernels. */
#define _GNU_SOURCE
#include "machine.h"

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    NOT_FOUND = 500,
    LAUNCH_FAILED = 719,
};
enum { PROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, DEVICE_ORDINAL = 9 };
enum { MOST_GPUS = 8, MOST_CONTEXTS = 8 };

/* A copy that the host has not yet waited for. */
typedef struct Pending {
    struct Pending *next;
    unsigned char *host;
    size_t size;
    int is_download;
    unsigned char contents[];
} Pending;

typedef struct {
    unsigned char *pinned;
    size_t pinned_bytes, allocated;
    Pending *pending;
} Gpu;

static Gpu gpus[MOST_GPUS];
static __thread Gpu *contexts[MOST_CONTEXTS];
static __thread int depth;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *events;

static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }

/* Hold the lock until the function returns, and name the thread's current GPU. */
#define IN_CONTEXT                                                                                 \
    if (!depth)                                                                                    \
        return INVALID_CONTEXT;                                                                    \
    pthread_mutex_lock(&lock);                                                                     \
    __attribute__((cleanup(unlock))) pthread_mutex_t *held = &lock;                                \
    __attribute__((unused)) Gpu *gpu = contexts[depth - 1]

static long setting(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

static size_t capacity(void) { return setting("GPU_EMULATOR_BYTES", 8L << 30); }

/* Write a line for each event to a file, or stop if the path is NULL. */
void record_events(const char *path) {
    if (events)
        fclose(events);
    events = path ? fopen(path, "w") : NULL;
}

static void note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    if (events)
        vfprintf(events, format, values);
    va_end(values);
}

static int failed(const char *where, const char *cause) {
    fprintf(stderr, "GPU emulator: %s in %s\n", cause, where);
    return LAUNCH_FAILED;
}

int cuGetErrorName(int status, const char **name) {
    *name = status == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE"
            : status == LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED" : NULL;
    return *name ? SUCCESS : INVALID_VALUE;
}

int cuDriverGetVersion(int *version) {
    *version = setting("GPU_EMULATOR_DRIVER", 13000);
    return SUCCESS;
}

int cuDeviceGetCount(int *count) {
    *count = setting("GPU_EMULATOR_GPUS", 2);
    return SUCCESS;
}

int cuInit(unsigned flags) {
    int count;
    cuDeviceGetCount(&count);
    start_machine();
    return count ? SUCCESS : NO_DEVICE;
}

int cuDeviceGet(int *device, int ordinal) {
    int count;
    cuDeviceGetCount(&count);
    *device = ordinal;
    return ordinal < count ? SUCCESS : INVALID_DEVICE;
}

int cuDeviceGetUuid_v2(char *uuid, int device) {
    memset(uuid, device, 16);
    return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    int capability = setting("GPU_EMULATOR_CAPABILITY", 90);
    switch (attribute) {
    case PROCESSOR_COUNT: *value = setting("GPU_EMULATOR_PROCESSORS", 2); return SUCCESS;
    case CAPABILITY_MAJOR: *value = capability / 10; return SUCCESS;
    case CAPABILITY_MINOR: *value = capability % 10; return SUCCESS;
    default: return INVALID_VALUE;
    }
}

int cuDevicePrimaryCtxRetain(Gpu **context, int device) {
    *context = gpus + device;
    return SUCCESS;
}

int cuCtxPushCurrent_v2(Gpu *context) {
    if (context < gpus || context >= gpus + MOST_GPUS || depth == MOST_CONTEXTS)
        return INVALID_CONTEXT;
    contexts[depth++] = context;
    return SUCCESS;
}

int cuCtxPopCurrent_v2(Gpu **context) {
    if (!depth)
        return INVALID_CONTEXT;
    *context = contexts[--depth];
    return SUCCESS;
}

/* The host blocks, for a reason that the event gives, and its pending copies take effect. */
static int block(Gpu *gpu, const char *reason, size_t size) {
    int status = SUCCESS;
    note("%s %zu\n", reason, size);
    for (Pending *copy; (copy = gpu->pending); free(copy)) {
        gpu->pending = copy->next;
        if (copy->is_download)
            memcpy(copy->host, copy->contents, copy->size);
        else if (memcmp(copy->host, copy->contents, copy->size))
            status = failed("a queued upload", "pinned memory that changed too early");
    }
    return status;
}

int cuCtxSynchronize(void) {
    IN_CONTEXT;
    return block(gpu, "wait", 0);
}

int cuStreamSynchronize(void *stream) { return stream ? INVALID_VALUE : cuCtxSynchronize(); }

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    IN_CONTEXT;
    *total = capacity();
    *free_bytes = *total - gpu->allocated;
    return SUCCESS;
}

int cuMemAlloc_v2(u64 *address, size_t size) {
    IN_CONTEXT;
    if (!size)
        return INVALID_VALUE;
    if (gpu->allocated + size > capacity() || !(*address = allocate(gpu - gpus, size)))
        return OUT_OF_MEMORY;
    gpu->allocated += size;
    note("allocate %zu\n", size);
    return SUCCESS;
}

int cuMemFree_v2(u64 address) {
    IN_CONTEXT;
    u64 size = release(address);
    gpu->allocated -= size;
    return size ? block(gpu, "free", size) : INVALID_VALUE;
}

int cuMemHostAlloc(unsigned char **address, size_t size, unsigned flags) {
    IN_CONTEXT;
    *address = gpu->pinned = malloc(size);
    gpu->pinned_bytes = size;
    return SUCCESS;
}

int cuPointerGetAttribute(int *value, int attribute, u64 address) {
    *value = owner_of(address, 1);
    return attribute == DEVICE_ORDINAL && *value != NO_GPU ? SUCCESS : INVALID_VALUE;
}

#define REQUIRE_OWN(address, size)                                                                 \
    if (owner_of(address, size) != gpu - gpus)                                                     \
    return INVALID_VALUE

int cuMemcpyHtoD_v2(u64 target, const void *source, size_t size) {
    IN_CONTEXT;
    REQUIRE_OWN(target, size);
    memcpy(contents_of(target), source, size);
    return block(gpu, "pageable_upload", size);
}

int cuMemcpyDtoH_v2(void *target, u64 source, size_t size) {
    IN_CONTEXT;
    REQUIRE_OWN(source, size);
    memcpy(target, contents_of(source), size);
    return block(gpu, "pageable_download", size);
}

static int queue_copy(Gpu *gpu, unsigned char *host, u64 device, size_t size, int is_download) {
    if (host < gpu->pinned || host + size > gpu->pinned + gpu->pinned_bytes)
        return failed("a queued copy", "memory that is not pinned");
    Pending *copy = malloc(sizeof(Pending) + size);
    *copy = (Pending){gpu->pending, host, size, is_download};
    gpu->pending = copy;
    memcpy(copy->contents, is_download ? contents_of(device) : host, size);
    if (is_download)
        memset(host, UNWRITTEN, size);
    else
        memcpy(contents_of(device), host, size);
    note("%s %zu\n", is_download ? "download" : "upload", size);
    return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(u64 target, void *source, size_t size, void *stream) {
    IN_CONTEXT;
    REQUIRE_OWN(target, size);
    return queue_copy(gpu, source, target, size, 0);
}

int cuMemcpyDtoHAsync_v2(void *target, u64 source, size_t size, void *stream) {
    IN_CONTEXT;
    REQUIRE_OWN(source, size);
    return queue_copy(gpu, target, source, size, 1);
}

int cuMemsetD8Async(u64 target, unsigned char value, size_t size, void *stream) {
    IN_CONTEXT;
    REQUIRE_OWN(target, size);
    memset(contents_of(target), value, size);
    return SUCCESS;
}

typedef struct {
    const Kernel *kernel;
    u64 digest; /* Of its PTX, which names its files. */
} Module;

static int translate(const char *ptx, const char *stem) {
    char source[4096];
    snprintf(source, sizeof source, "%s.%d", stem, getpid());
    FILE *file = fopen(source, "w");
    fputs(ptx, file);
    fclose(file);
    char *command[] = {"sh", FOLDER "/translate.sh", source, NULL};
    pid_t child;
    int status;
    if (posix_spawnp(&child, "sh", NULL, NULL, command, environ))
        return 0;
    return waitpid(child, &status, 0) == child && status == 0;
}

int cuModuleLoadData(Module **module, const char *ptx) {
    IN_CONTEXT;
    u64 digest = 0xcbf29ce484222325; /* FNV-1a */
    for (const char *letter = ptx; *letter; letter++)
        digest = (digest ^ (unsigned char)*letter) * 0x100000001b3;
    char stem[4000], library[4096];
    snprintf(stem, sizeof stem, "%s/%016lx", FOLDER, digest);
    snprintf(library, sizeof library, "%s.so", stem);
    if (access(library, R_OK) && !translate(ptx, stem))
        return INVALID_PTX;
    void *loaded = dlopen(library, RTLD_NOW);
    if (!loaded)
        return failed("loading a kernel", dlerror());
    *module = malloc(sizeof(Module));
    **module = (Module){dlsym(loaded, "kernel"), digest};
    return SUCCESS;
}

int cuModuleGetFunction(Module **function, Module *module, const char *name) {
    IN_CONTEXT;
    *function = module;
    return strcmp(name, module->kernel->name) ? NOT_FOUND : SUCCESS;
}

int cuLaunchKernel(Module *function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                   void *stream, void **parameters, void **extra) {
    IN_CONTEXT;
    if (blocks_y * blocks_z * threads_y * threads_z != 1 || stream || extra)
        return INVALID_VALUE;
    const Kernel *kernel = function->kernel;
    Outcome outcome = run_grid(gpu - gpus, kernel, blocks, threads, shared, parameters[0]);
    note("launch %s %016lx %d %u %u %lu %lu\n", kernel->name, function->digest, (int)(gpu - gpus),
         blocks, threads, outcome.longest, outcome.total);
    return outcome.fault ? failed(kernel->name, outcome.fault) : SUCCESS;
}
