#include "node/region.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/platform.h"

struct path {
  char text[32];
};

static struct path path_of(uint64_t name) {
  struct path path;
  snprintf(path.text, sizeof path.text, "/tutti-%016" PRIx64, name);
  return path;
}

static int map(struct region *region, int64_t bytes, int flags, int descriptor) {
  void *start = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (start == MAP_FAILED) {
    return errno;
  }
  *region = (struct region){start, bytes};
  return 0;
}

int region_private(struct region *region, int64_t bytes) {
  return map(region, bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

int region_create(uint64_t name, int64_t bytes) {
  const int descriptor = shm_open(path_of(name).text, O_RDWR | O_CREAT | O_EXCL, 0600);
  if (descriptor < 0) {
    return errno;
  }
  const int error = platform_reserve(descriptor, bytes);
  close(descriptor);
  if (error != 0) {
    region_unlink(name);
  }
  return error;
}

int region_write(uint64_t name, const struct span *content, int64_t bytes) {
  const int descriptor = shm_open(path_of(name).text, O_RDWR, 0);
  int error = descriptor < 0 ? errno : 0;
  for (int64_t done = 0; error == 0 && bytes > 0;) {
    const ssize_t written =
        write(descriptor, content->start + done, (size_t)(content->bytes - done));
    error = written < 0 && errno != EINTR ? errno : 0;
    if ((done += written > 0 ? written : 0) == content->bytes) {
      bytes -= content++->bytes;
      done = 0;
    }
  }
  close(descriptor);
  return error;
}

int region_map(struct region *region, uint64_t name, int64_t bytes, bool copy_on_write) {
  const int descriptor = shm_open(path_of(name).text, O_RDWR, 0);
  if (descriptor < 0) {
    return errno;
  }
  const int error = map(region, bytes, copy_on_write ? MAP_PRIVATE : MAP_SHARED, descriptor);
  close(descriptor);
  return error;
}

void region_unlink(uint64_t name) { shm_unlink(path_of(name).text); }

void region_unmap(struct region *region) {
  if (region->start != NULL) {
    munmap(region->start, (size_t)region->bytes);
  }
  *region = (struct region){0};
}
