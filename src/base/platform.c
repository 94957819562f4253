#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"

static void mark_online_cores(uint8_t cores[CORE_SET_BYTES]) {
  const int64_t count = clamp64(sysconf(_SC_NPROCESSORS_ONLN), 1, INT64_C(8) * CORE_SET_BYTES);
  for (int64_t core = 0; core < count; core++) {
    cores[core / 8] |= (uint8_t)(1 << core % 8);
  }
}

static uint64_t hash_user_and_host(void) {
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  return hash_text(geteuid(), host);
}

static void (*exit_function)(int status);

#ifdef __GLIBC__

#include <malloc.h>

static void run_at_exit(int status, void *unused) {
  (void)unused;
  exit_function(status);
}

void platform_on_exit(void (*function)(int status)) {
  exit_function = function;
  on_exit(run_at_exit, NULL);
}

void platform_keep_freed_memory(int32_t largest_block, int32_t bytes) {
  mallopt(M_MMAP_THRESHOLD, largest_block);
  mallopt(M_TOP_PAD, bytes);
}

#else

static void run_at_exit(void) { exit_function(0); }

void platform_on_exit(void (*function)(int status)) {
  exit_function = function;
  atexit(run_at_exit);
}

void platform_keep_freed_memory(int32_t largest_block, int32_t bytes) {
  (void)largest_block, (void)bytes;
}

#endif

#ifdef __linux__

#include <sched.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum { PATH_BYTES = 4096, LINE_BYTES = 256 };

void platform_allowed_cores(uint8_t cores[CORE_SET_BYTES]) {
  cpu_set_t allowed[CORE_SET_BYTES / sizeof(cpu_set_t)];
  if (sched_getaffinity(0, sizeof allowed, allowed) == 0) {
    memcpy(cores, allowed, sizeof allowed);
  } else {
    mark_online_cores(cores);
  }
}

static FILE *open_in(const char *folder, const char *name) {
  char path[PATH_BYTES + LINE_BYTES];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return fopen(path, "re");
}

/* Empty if there is no such file. */
static char *first_line(const char *folder, const char *name, char line[LINE_BYTES]) {
  FILE *file = open_in(folder, name);
  if (file == NULL || fgets(line, LINE_BYTES, file) == NULL) {
    line[0] = '\0';
  }
  if (file != NULL) {
    fclose(file);
  }
  return line;
}

/* cgroups v2 has the quota and the period in one file, and v1 in two. No limit is "max" in v2
 * and -1 in v1. */
static int64_t quota_in(const char *folder) {
  char line[LINE_BYTES];
  char *rest = NULL;
  int64_t quota = strtoll(first_line(folder, "cpu.max", line), &rest, 10);
  int64_t period = strtoll(rest, NULL, 10);
  if (line[0] == '\0') {
    quota = strtoll(first_line(folder, "cpu.cfs_quota_us", line), NULL, 10);
    period = strtoll(first_line(folder, "cpu.cfs_period_us", line), NULL, 10);
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT32_MAX;
}

/* Any enclosing group may set the limit, and a container sees its own group as the top. */
static int64_t quota_above(const char *top, const char *group) {
  char folder[PATH_BYTES];
  int64_t least = INT32_MAX;
  snprintf(folder, sizeof folder, "%s%s", top, group);
  for (; strlen(folder) >= strlen(top); *strrchr(folder, '/') = '\0') {
    least = min64(least, quota_in(folder));
  }
  return least;
}

int32_t platform_core_quota(void) {
  FILE *groups = open_in("/proc/self", "cgroup");
  char line[PATH_BYTES / 2];
  int64_t least = INT32_MAX;
  while (groups != NULL && fgets(line, sizeof line, groups) != NULL) {
    line[strcspn(line, "\n")] = '\0';
    const char *group = strchr(line, '/');
    if (group != NULL && strncmp(line, "0::", 3) == 0) {
      least = min64(least, quota_above("/sys/fs/cgroup", group));
    } else if (group != NULL && (strstr(line, ":cpu:") || strstr(line, ":cpu,"))) {
      least = min64(least, quota_above("/sys/fs/cgroup/cpu", group));
    }
  }
  if (groups != NULL) {
    fclose(groups);
  }
  return (int32_t)least;
}

bool platform_denies_direct_copy(void) {
  char from = 0;
  char to = 0;
  return process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1, 0) <
         0;
}

uint64_t platform_process_space(void) {
  char boot[LINE_BYTES];
  char space[LINE_BYTES] = "";
  (void)!readlink("/proc/self/ns/pid", space, sizeof space - 1);
  first_line("/proc/sys/kernel/random", "boot_id", boot);
  return hash_text(hash_text(hash_user_and_host(), boot), space);
}

uint64_t platform_hash_environment(long process, uint64_t (*hash)(const char *entry)) {
  char folder[LINE_BYTES];
  snprintf(folder, sizeof folder, "/proc/%ld", process);
  FILE *file = open_in(folder, "environ");
  uint64_t sum = 0;
  if (file != NULL) {
    char *entry = NULL;
    size_t room = 0;
    while (getdelim(&entry, &room, '\0', file) > 0) {
      sum += hash(entry);
    }
    free(entry);
    fclose(file);
  }
  return sum;
}

long platform_parent_of(long process, bool *is_r) {
  char path[LINE_BYTES];
  char program[PATH_BYTES] = "";
  /* The shell script that starts R has R's name too, but no R session is loaded in it. */
  snprintf(path, sizeof path, "/proc/%ld/exe", process);
  const ssize_t length = readlink(path, program, sizeof program - 1);
  *is_r = length >= 2 && strcmp(program + length - 2, "/R") == 0;
  char line[LINE_BYTES];
  snprintf(path, sizeof path, "/proc/%ld", process);
  const char *name_end = strrchr(first_line(path, "stat", line), ')');
  return name_end == NULL ? 0 : strtol(name_end + sizeof ") S", NULL, 10);
}

void platform_title_of(long process, char *title, int32_t bytes) {
  char folder[LINE_BYTES];
  char line[LINE_BYTES];
  snprintf(folder, sizeof folder, "/proc/%ld", process);
  snprintf(title, (size_t)bytes, "%s", first_line(folder, "cmdline", line));
}

int platform_reserve(int descriptor, int64_t bytes) {
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(descriptor, 0, bytes);
  }
  return error;
}

int platform_memory_file(void) { return memfd_create("tutti", MFD_CLOEXEC); }

void platform_start_write_back(int descriptor, int64_t offset, int64_t bytes) {
  sync_file_range(descriptor, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

void platform_use_huge_pages(void *start, int64_t bytes) {
  madvise(start, (size_t)bytes, MADV_HUGEPAGE);
}

void platform_map_pages(void *start, int64_t bytes) {
  /* Older headers lack its name, and older kernels refuse it. */
  const int populate_write = 23;
  madvise(start, (size_t)bytes, populate_write);
}

bool platform_is_mapped(void *page) {
  unsigned char resident = 0;
  return mincore(page, 1, &resident) != 0 || (resident & 1);
}

#else

void platform_allowed_cores(uint8_t cores[CORE_SET_BYTES]) { mark_online_cores(cores); }
int32_t platform_core_quota(void) { return INT32_MAX; }
bool platform_denies_direct_copy(void) { return false; }
uint64_t platform_process_space(void) { return hash_user_and_host(); }

uint64_t platform_hash_environment(long process, uint64_t (*hash)(const char *entry)) {
  (void)process, (void)hash;
  return 0;
}

long platform_parent_of(long process, bool *is_r) {
  (void)process;
  *is_r = false;
  return 0;
}

void platform_title_of(long process, char *title, int32_t bytes) {
  (void)process, (void)bytes;
  title[0] = '\0';
}

int platform_reserve(int descriptor, int64_t bytes) {
  return ftruncate(descriptor, bytes) == 0 ? 0 : errno;
}

int platform_memory_file(void) {
  FILE *file = tmpfile();
  const int descriptor = file == NULL ? -1 : fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
  if (file != NULL) {
    fclose(file);
  }
  return descriptor;
}

void platform_start_write_back(int descriptor, int64_t offset, int64_t bytes) {
  (void)descriptor, (void)offset, (void)bytes;
}

void platform_use_huge_pages(void *start, int64_t bytes) { (void)start, (void)bytes; }
void platform_map_pages(void *start, int64_t bytes) { (void)start, (void)bytes; }

bool platform_is_mapped(void *page) {
  (void)page;
  return true;
}

#endif
