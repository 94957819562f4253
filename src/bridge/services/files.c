/* What R cannot do with files: sync them, lock them, checksum them, and copy chunks of them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/platform.h"
#include "bridge/entry.h"
#include "bridge/values/values.h"
#include "math/checksum.h"

#define BUFFER (256 * KIB)
#define WRITE_BACK_EVERY (8 * MIB)

static SEXP as_string(const struct checksum *checksum) {
  return Rf_mkString(checksum_text(checksum).text);
}

struct file {
  const char *path;
  int descriptor;
  SEXP content;
  bool as_is;
  struct checksum checksum;
  uint8_t *buffer;
  int64_t buffered;
};

static void check_call(const struct file *file, bool succeeded, const char *action) {
  if (!succeeded) {
    stop_tutti("tutti_rank_error", "Cannot %s '%s': %s.", action, file->path, strerror(errno));
  }
}

static void close_file(void *data) {
  const struct file *file = data;
  if (file->descriptor >= 0) {
    close(file->descriptor);
  }
}

static SEXP with_file(SEXP path, int flags, SEXP (*work)(void *), struct file *file) {
  file->path = Rf_translateChar(STRING_ELT(path, 0));
  file->buffer = (uint8_t *)R_alloc(BUFFER, 1);
  file->descriptor = open(file->path, flags | O_CLOEXEC, 0666);
  check_call(file, file->descriptor >= 0, flags & O_CREAT ? "create" : "open");
  return R_ExecWithCleanup(work, file, close_file, file);
}

static void write_buffer(struct file *file) {
  for (int64_t done = 0; done < file->buffered;) {
    const ssize_t written =
        write(file->descriptor, file->buffer + done, (size_t)(file->buffered - done));
    check_call(file, written >= 0 || errno == EINTR, "write");
    done += max64(written, 0);
  }
  file->buffered = 0;
}

static void flush(struct file *file) {
  checksum_add(&file->checksum, file->buffer, file->buffered);
  write_buffer(file);
  /* Keeps the disk busy meanwhile, so that little is left for the final sync. */
  if (file->checksum.bytes % WRITE_BACK_EVERY == 0) {
    platform_start_write_back(file->descriptor, file->checksum.bytes - WRITE_BACK_EVERY,
                              WRITE_BACK_EVERY);
  }
}

static void append(void *to, const void *from, int64_t bytes) {
  struct file *file = to;
  const uint8_t *data = from;
  while (bytes > 0) {
    const int64_t taken = min64(bytes, BUFFER - file->buffered);
    memcpy(file->buffer + file->buffered, data, (size_t)taken);
    file->buffered += taken;
    data += taken;
    bytes -= taken;
    if (file->buffered == BUFFER) {
      flush(file);
    }
  }
}

/* A network's file system may report a full disk only now. */
static void close_written(struct file *file) {
  const int descriptor = file->descriptor;
  file->descriptor = -1;
  check_call(file, close(descriptor) == 0, "close");
}

static SEXP write_content(void *data) {
  struct file *file = data;
  if (file->as_is) {
    append(file, RAW_RO(file->content), XLENGTH(file->content));
  } else {
    serialize_to(file->content, append, file);
  }
  flush(file);
  check_call(file, fsync(file->descriptor) == 0, "sync");
  close_written(file);
  return as_string(&file->checksum);
}

/* Creates a file of a raw vector's bytes, or one that readRDS() reads. Returns its checksum. */
SEXP r_write_synced(SEXP content, SEXP as_is, SEXP path) {
  struct file file = {.content = content, .as_is = Rf_asLogical(as_is)};
  return with_file(path, O_WRONLY | O_CREAT | O_EXCL, write_content, &file);
}

static SEXP sum_content(void *data) {
  struct file *file = data;
  for (ssize_t got = 1; got != 0;) {
    got = read(file->descriptor, file->buffer + file->buffered, (size_t)(BUFFER - file->buffered));
    check_call(file, got >= 0 || errno == EINTR, "read");
    file->buffered += max64(got, 0);
    if (got == 0 || file->buffered == BUFFER) {
      checksum_add(&file->checksum, file->buffer, file->buffered);
      file->buffered = 0;
      R_CheckUserInterrupt();
    }
  }
  return as_string(&file->checksum);
}

/* Of a raw vector, or of the file that a string names. */
SEXP r_checksum(SEXP what) {
  struct file file = {0};
  if (TYPEOF(what) != RAWSXP) {
    return with_file(what, O_RDONLY, sum_content, &file);
  }
  checksum_add(&file.checksum, RAW_RO(what), XLENGTH(what));
  return as_string(&file.checksum);
}

static SEXP sync_entries(void *data) {
  const struct file *file = data;
  /* Some network file systems sync every change of a folder, and refuse to be asked. */
  check_call(file, fsync(file->descriptor) == 0 || errno == EINVAL, "sync");
  return R_NilValue;
}

SEXP r_sync_folder(SEXP path) { return with_file(path, O_RDONLY, sync_entries, &(struct file){0}); }

SEXP r_is_regular_file(SEXP path) {
  struct stat facts;
  return Rf_ScalarLogical(stat(Rf_translateChar(STRING_ELT(path, 0)), &facts) == 0 &&
                          S_ISREG(facts.st_mode));
}

static bool is_same_file(int descriptor, const char *path) {
  struct stat open;
  struct stat named;
  return fstat(descriptor, &open) == 0 && stat(path, &named) == 0 && open.st_ino == named.st_ino &&
         open.st_dev == named.st_dev;
}

/* Locks a file until r_close_file() or the end of this process. Returns the lock's descriptor,
 * which is `held` if that is still open on this file; NA if another process has the lock. */
SEXP r_lock_file(SEXP path, SEXP held) {
  struct file file = {Rf_translateChar(STRING_ELT(path, 0)), .descriptor = Rf_asInteger(held)};
  if (file.descriptor == NA_INTEGER || !is_same_file(file.descriptor, file.path)) {
    file.descriptor = open(file.path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    check_call(&file, file.descriptor >= 0, "create");
  }
  /* Any other error is from a file system that has no locks. */
  if (fcntl(file.descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
      (errno == EAGAIN || errno == EACCES)) {
    close(file.descriptor);
    return Rf_ScalarInteger(NA_INTEGER);
  }
  return Rf_ScalarInteger(file.descriptor);
}

SEXP r_close_file(SEXP descriptor) {
  close(Rf_asInteger(descriptor));
  return R_NilValue;
}

/* The descriptor of a new file in memory, which ends with r_close_file() or with this process. */
SEXP r_memory_file(void) {
  const struct file file = {"a file in memory", .descriptor = platform_memory_file()};
  check_call(&file, file.descriptor >= 0, "create");
  return Rf_ScalarInteger(file.descriptor);
}

struct file_copy {
  struct file from, to;
  SEXP target;
  const double *places;
  bool ends_file;
};

static SEXP write_range(void *data) {
  struct file_copy *copying =
      (struct file_copy *)((uint8_t *)data - offsetof(struct file_copy, to));
  struct file *to = &copying->to;
  off_t next = (off_t)copying->places[0];
  const off_t end = (off_t)copying->places[1];
  const off_t start = (off_t)copying->places[2];
  check_call(to, !copying->ends_file || ftruncate(to->descriptor, start + end - next) == 0,
             "write");
  check_call(to, lseek(to->descriptor, start, SEEK_SET) >= 0, "write");
  while (next < end) {
    errno = ENODATA;
    const ssize_t got =
        pread(copying->from.descriptor, to->buffer, (size_t)min64(end - next, BUFFER), next);
    check_call(&copying->from, got > 0 || errno == EINTR, "read");
    to->buffered = max64(got, 0);
    next += to->buffered;
    write_buffer(to);
    R_CheckUserInterrupt();
  }
  close_written(to);
  return R_NilValue;
}

static SEXP read_range(void *data) {
  struct file_copy *copying = data;
  return with_file(copying->target, O_WRONLY, write_range, &copying->to);
}

/* Copies the bytes from `places[0]` up to `places[1]` into another file, at `places[2]`. */
SEXP r_copy_bytes(SEXP path, SEXP target, SEXP places, SEXP ends_file) {
  struct file_copy copying = {
      .target = target, .places = REAL_RO(places), .ends_file = Rf_asLogical(ends_file)};
  return with_file(path, O_RDONLY, read_range, &copying.from);
}

SEXP r_truncate_file(SEXP path, SEXP bytes) {
  const struct file file = {.path = Rf_translateChar(STRING_ELT(path, 0))};
  check_call(&file, truncate(file.path, (off_t)Rf_asReal(bytes)) == 0, "write");
  return R_NilValue;
}
