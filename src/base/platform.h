/* Everything that only Linux or glibc has. Each function says what it does elsewhere. */
#ifndef TUTTI_PLATFORM_H
#define TUTTI_PLATFORM_H

#include <stdbool.h>
#include <stdint.h>

enum { CORE_SET_BYTES = 512 };

/* Sets a bit for each core that this process may run on; elsewhere, for each that is online. */
void platform_allowed_cores(uint8_t cores[CORE_SET_BYTES]);

/* How many cores' time the cgroups allow, rounded up; INT32_MAX for no limit, and elsewhere. */
int32_t platform_core_quota(void);

/* Whether the kernel refuses to copy between processes, as in many containers; false elsewhere. */
bool platform_denies_direct_copy(void);

/* A number that two processes have in common exactly when they can see each other's process ids.
 * Elsewhere it stands for the user and the host name. */
uint64_t platform_process_space(void);

/* The sum of `hash` over another process's environment, each entry as NAME=value; 0 elsewhere. */
uint64_t platform_hash_environment(long process, uint64_t (*hash)(const char *entry));

/* The parent of a process, and whether the process itself is an R session; 0 elsewhere. */
long platform_parent_of(long process, bool *is_r);

/* How a process names itself; empty if that is hidden, and elsewhere. */
void platform_title_of(long process, char *title, int32_t bytes);

/* Runs `function` at the exit, with the status; elsewhere with 0. */
void platform_on_exit(void (*function)(int status));

/* Sizes a file, and takes its space now; elsewhere only sizes it. Returns 0 or an errno value. */
int platform_reserve(int descriptor, int64_t bytes);

/* The descriptor of a new file that has no name, or -1. It is in memory; elsewhere on disk. */
int platform_memory_file(void);

/* These are hints, which do nothing elsewhere. */
void platform_start_write_back(int descriptor, int64_t offset, int64_t bytes);
void platform_keep_freed_memory(int32_t largest_block, int32_t bytes);
void platform_use_huge_pages(void *start, int64_t bytes);
void platform_map_pages(void *start, int64_t bytes);

/* Whether a page is mapped already; true elsewhere. */
bool platform_is_mapped(void *page);

#endif
