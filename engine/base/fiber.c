#include "engine/base/fiber.h"

#include "journal/base/check.h"
#include "journal/base/limits.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif
#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(PAWL_UCONTEXT)
#define OWN_SWITCH
typedef void *place;
#else
#include <ucontext.h>
typedef ucontext_t place;
#endif

/* The guard is a whole page on every kernel, and wide enough for frames built without stack probes. */
enum { GUARD_BYTES = 64 * 1024, MAPPED_BYTES = GUARD_BYTES + LIMIT_STACK_BYTES, MOST_SPARE = 1024 };

/* C++ keeps the exceptions that are being handled for each thread, in this form. Were they shared, `throw;`
 * after a durable call could rethrow another fiber's. The function is NULL in a process with no C++. */
typedef struct exceptions {
    void *caught;
    unsigned uncaught;
} exceptions;
__attribute__((weak)) exceptions *cxx_exceptions(void) __asm__("__cxa_get_globals");
static _Atomic(exceptions_fn) thread_exceptions = cxx_exceptions;

struct fiber {
    place inside, outside;
    exceptions others; /* its own while it is suspended, and the thread's while it runs */
    char *stack;
    void (*entry)(void *data);
    void *data;
    fiber *next_spare;
    const void *outside_stack; /* these five are for the sanitizers */
    size_t outside_size;
    void *thread, *outside_thread;
    void *fake_stack; /* kept with the stack, or each use of it would leak one */
};

static void arrived_inside(fiber *f)
{
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(f->fake_stack, &f->outside_stack, &f->outside_size);
#endif
    (void)f;
}

static void begin(fiber *f)
{
    arrived_inside(f);
    f->entry(f->data);
    invariant_broken(__FILE__, __LINE__, "a fiber returned");
}

#ifdef OWN_SWITCH
/* swapcontext makes a system call each time, and hides overflows from ASan. These save just what the calling
 * convention has a callee keep. */
void pawl__jump(place *from, place *to);
void pawl__launch(void);

#define ASM_FUNCTION(name) \
    ".text\n.p2align 4\n.globl " name "\n.hidden " name "\n.type " name ",%function\n" name ":\n"

// clang-format off
#ifdef __x86_64__
enum { SAVED_WORDS = 7, FUNCTION_AT = 4, ARGUMENT_AT = 3, RETURN_AT = 6 };
__asm__(ASM_FUNCTION("pawl__jump")
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
        ASM_FUNCTION("pawl__launch")
        ".cfi_startproc; .cfi_undefined rip; mov %r12, %rdi; call *%rbx; ud2; .cfi_endproc\n");
#else
enum { SAVED_WORDS = 20, FUNCTION_AT = 0, ARGUMENT_AT = 1, RETURN_AT = 11 };
__asm__(ASM_FUNCTION("pawl__jump")
        "hint 34\n" /* bti c, for a linker's long jump, in a form that any assembler takes */
        "sub sp, sp, 160; stp x19, x20, [sp]; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
        "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]; stp d8, d9, [sp, 96]\n"
        "stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
        "mov x2, sp; str x2, [x0]; ldr x2, [x1]; mov sp, x2\n"
        "ldp x19, x20, [sp]; ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]\n"
        "ldp x25, x26, [sp, 48]; ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]; ldp d8, d9, [sp, 96]\n"
        "ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]; add sp, sp, 160; ret\n"
        ASM_FUNCTION("pawl__launch")
        ".cfi_startproc; .cfi_undefined x30; mov x0, x20; blr x19; brk 0; .cfi_endproc\n");
#endif
// clang-format on

/* Stacks that all began at the same offset in a page would compete for the same few cache lines. */
static size_t stagger(const fiber *f)
{
    enum { LINE_BYTES = 64, LINES = 32 };
    return (uintptr_t)f->stack / MAPPED_BYTES % LINES * LINE_BYTES;
}

static void prepare(fiber *f)
{
    uintptr_t *saved = (uintptr_t *)(void *)(f->stack + LIMIT_STACK_BYTES - stagger(f)) - 2 - SAVED_WORDS;
    memset(saved, 0, (SAVED_WORDS + 2) * sizeof *saved);
    saved[FUNCTION_AT] = (uintptr_t)begin;
    saved[ARGUMENT_AT] = (uintptr_t)f;
    saved[RETURN_AT] = (uintptr_t)pawl__launch;
    f->inside = saved;
}
#else
#define pawl__jump swapcontext

/* makecontext passes only ints. */
static void begin_from_halves(unsigned high, unsigned low)
{
    begin((fiber *)(uintptr_t)((uint64_t)high << 32 | low)); // NOLINT(performance-no-int-to-ptr)
}

static void prepare(fiber *f)
{
    uint64_t address = (uintptr_t)f;
    getcontext(&f->inside);
    f->inside.uc_stack = (stack_t){.ss_sp = f->stack, .ss_size = LIMIT_STACK_BYTES};
    makecontext(&f->inside, (void (*)(void))begin_from_halves, 2, (unsigned)(address >> 32),
                (unsigned)address);
}
#endif

static fiber *map_fiber(void)
{
    fiber *f = calloc(1, sizeof *f);
    if (!f)
        return NULL;
    char *memory = mmap(NULL, MAPPED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory != MAP_FAILED &&
        mprotect(memory + GUARD_BYTES, LIMIT_STACK_BYTES, PROT_READ | PROT_WRITE) == 0) {
        f->stack = memory + GUARD_BYTES;
        return f;
    }
    if (memory != MAP_FAILED)
        munmap(memory, MAPPED_BYTES);
    free(f);
    return NULL;
}

static void unmap_fiber(fiber *f)
{
    munmap(f->stack - GUARD_BYTES, MAPPED_BYTES);
    free(f);
}

fiber *fiber_new(fiber_pool *pool, void (*entry)(void *data), void *data)
{
    fiber *f = pool->spare;
    if (f) {
        pool->spare = f->next_spare;
        pool->spare_count--;
    } else if (!(f = map_fiber())) {
        return NULL;
    }
    pool->live_count++;
    f->entry = entry;
    f->data = data;
    f->others = (exceptions){0};
#ifdef WITH_TSAN
    f->thread = __tsan_create_fiber(0);
#endif
    prepare(f);
    return f;
}

void fiber_find_exceptions_with(exceptions_fn fn)
{
    exceptions_fn none = NULL;
    atomic_compare_exchange_strong(&thread_exceptions, &none, fn);
}

static void swap_exceptions(fiber *f, exceptions_fn fn)
{
    if (!fn)
        return;
    exceptions *current = fn(), kept = *current;
    *current = f->others;
    f->others = kept;
}

void fiber_resume(fiber *f)
{
    exceptions_fn find_exceptions = thread_exceptions;
    swap_exceptions(f, find_exceptions);
#ifdef WITH_ASAN
    void *fake_stack = NULL;
    __sanitizer_start_switch_fiber(&fake_stack, f->stack, LIMIT_STACK_BYTES);
#endif
#ifdef WITH_TSAN
    f->outside_thread = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(f->thread, 0);
#endif
    pawl__jump(&f->outside, &f->inside);
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
#endif
    swap_exceptions(f, find_exceptions);
}

void fiber_yield(fiber *f)
{
#ifdef WITH_ASAN
    __sanitizer_start_switch_fiber(&f->fake_stack, f->outside_stack, f->outside_size);
#endif
#ifdef WITH_TSAN
    __tsan_switch_to_fiber(f->outside_thread, 0);
#endif
    pawl__jump(&f->inside, &f->outside);
    arrived_inside(f);
}

bool fiber_guards(const fiber *f, const void *address)
{
    return (uintptr_t)f->stack - (uintptr_t)address - 1 < GUARD_BYTES;
}

void fiber_free(fiber_pool *pool, fiber *f)
{
    if (!f)
        return;
#ifdef WITH_ASAN
    __asan_unpoison_memory_region(f->stack, LIMIT_STACK_BYTES); /* the red zones of abandoned frames */
#endif
#ifdef WITH_TSAN
    __tsan_destroy_fiber(f->thread);
#endif
    pool->live_count--;
    if (pool->spare_count == MOST_SPARE) {
        unmap_fiber(f);
        return;
    }
    f->next_spare = pool->spare;
    pool->spare = f;
    pool->spare_count++;
}

void fiber_pool_free(fiber_pool *pool)
{
    while (pool->spare) {
        fiber *f = pool->spare;
        pool->spare = f->next_spare;
        unmap_fiber(f);
    }
    pool->spare_count = 0;
}
