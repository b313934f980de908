// All that the support code takes from the system. For a compiled library it is built freestanding,
// for each architecture and with no system headers, so the little that it uses is declared here.

#pragma once

// NOLINTBEGIN(modernize-deprecated-headers): a freestanding compiler has only these spellings.
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <new>
// NOLINTEND(modernize-deprecated-headers)

#else

// Linux's ABI, which is the same on x86-64 and aarch64 unless it says otherwise.
#ifdef __x86_64__
#define SYS_futex 202
#else
#define SYS_futex 98
#endif
#define FUTEX_WAIT_PRIVATE 128
#define FUTEX_WAKE_PRIVATE 129
#define CLOCK_MONOTONIC 1
#define MADV_HUGEPAGE 14
#define AT_HWCAP 16
#define STDERR_FILENO 2
#define O_RDONLY 0
#define O_CLOEXEC 02000000
#define _SC_NPROCESSORS_ONLN 84

using pthread_t = uintptr_t;
struct pthread_mutex_t {  // Zeros initialise it. This is more than any libc needs.
  int64_t opaque[8];
};
struct cpu_set_t {
  uint64_t words[16];
};
struct timespec {
  int64_t tv_sec;
  int64_t tv_nsec;
};

extern "C" {
int clock_gettime(int clock, timespec* time);
int close(int descriptor);
void free(void* memory);
uint64_t getauxval(uint64_t type);
int getpid();
int madvise(void* address, size_t bytes, int advice);
void* memcpy(void* to, const void* from, size_t bytes);
void* memset(void* to, int byte, size_t bytes);
int open(const char* path, int flags, ...);
int posix_memalign(void** memory, size_t alignment, size_t bytes);
int pthread_create(pthread_t* thread, const void* attributes, void* (*main)(void*), void* argument);
int pthread_join(pthread_t thread, void** result);
int pthread_mutex_lock(pthread_mutex_t* mutex);
int pthread_mutex_unlock(pthread_mutex_t* mutex);
int64_t read(int descriptor, void* data, size_t bytes);
int sched_getaffinity(int process, size_t bytes, cpu_set_t* allowed);
int sched_yield();
int snprintf(char* text, size_t bytes, const char* format, ...);
int strcmp(const char* a, const char* b);
double strtod(const char* text, char** end);
int64_t syscall(int64_t number, ...);
int64_t sysconf(int name);
int vsnprintf(char* text, size_t bytes, const char* format, va_list arguments);
int64_t write(int descriptor, const void* data, size_t bytes);
}

inline void* operator new(size_t, void* place) noexcept { return place; }

#endif
