/* Finds where the records of a delimited file begin, so that ranks can read chunks of it. As for
 * fread(), a quote opens a field only at its start, and is doubled inside it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/values/values.h"

/* A file is irregular if a quote closes in the middle of a field, as after a backslash. */
typedef enum { OUTSIDE, QUOTED, IRREGULAR } quoting;

struct text {
  const char *start, *end;
  char separator, quote; /* the last is 0 for none */
};

/* Only the pages that are looked at are read. `marks` has the separator and the quote, as raw. */
static struct text map_text(SEXP path, SEXP marks) {
  struct stat facts;
  const char *name = Rf_translateChar(STRING_ELT(path, 0));
  const int descriptor = open(name, O_RDONLY | O_CLOEXEC);
  const char *start = descriptor < 0 || fstat(descriptor, &facts) != 0
                          ? MAP_FAILED
                          : mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (start == MAP_FAILED) {
    stop_tutti("tutti_rank_error", "Cannot read '%s': %s.", name, strerror(error));
  }
  return (struct text){start, start + facts.st_size, (char)RAW(marks)[0], (char)RAW(marks)[1]};
}

static void unmap_text(const struct text *text) {
  munmap((void *)text->start, (size_t)(text->end - text->start));
}

static const char *find(const char *from, const char *to, char wanted) {
  const char *found = wanted == 0 ? NULL : memchr(from, wanted, (size_t)(to - from));
  return found == NULL ? to : found;
}

/* Whether nothing but spaces lies between `at` and the edge of a field, looking that way. */
static bool is_at_edge(const struct text *text, const char *at, int32_t step) {
  do {
    at += step;
  } while (at >= text->start && at < text->end && *at == ' ' && text->separator != ' ');
  return at < text->start || at >= text->end || *at == text->separator || *at == '\n' ||
         *at == '\r' ||
         (step < 0 && at == text->start + 2 && memcmp(text->start, "\xEF\xBB\xBF", 3) == 0);
}

/* The quoting at `to`, given that at `at`. Neither may lie inside a doubled quote. If `is_odd`
 * is not NULL, an irregular quote sets it and is otherwise ignored. */
static quoting pass_quotes(const struct text *text, const char *at, const char *to, quoting state,
                           bool *is_odd) {
  for (; state != IRREGULAR && (at = find(at, to, text->quote)) < to; at++) {
    if (state == OUTSIDE) {
      state = is_at_edge(text, at, -1) ? QUOTED : OUTSIDE;
    } else if (at + 1 < text->end && at[1] == text->quote) {
      at++;
    } else if (is_at_edge(text, at, 1)) {
      state = OUTSIDE;
    } else if (is_odd != NULL) {
      *is_odd = true;
    } else {
      state = IRREGULAR;
    }
  }
  return state;
}

static const char *next_line(const struct text *text, const char *at) {
  at = find(at, text->end, '\n');
  return at + (at < text->end);
}

/* The first line that starts at the offset or later. */
static const char *line_at(const struct text *text, double offset) {
  const int64_t bytes = min64((int64_t)offset, text->end - text->start);
  return bytes == 0 ? text->start : next_line(text, text->start + bytes - 1);
}

static bool is_blank_line(const char *at, const char *end) {
  while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n')) {
    at++;
  }
  return at == end;
}

/* Two answers: the quoting at the line at `offsets[1]` if the line at `offsets[0]` starts
 * outside quotes, and if it starts inside them. */
SEXP r_pass_quotes(SEXP path, SEXP marks, SEXP offsets) {
  SEXP states = PROTECT(Rf_allocVector(INTSXP, 2));
  const struct text text = map_text(path, marks);
  const char *to = line_at(&text, REAL(offsets)[1]);
  const char *first_quote = find(line_at(&text, REAL(offsets)[0]), to, text.quote);
  for (quoting state = OUTSIDE; state <= QUOTED; state++) {
    INTEGER(states)[state] = (int)pass_quotes(&text, first_quote, to, state, NULL);
  }
  unmap_text(&text);
  UNPROTECT(1);
  return states;
}

/* The offset past the first record that ends in the line at `offset` or later, given the quoting
 * there. Blank lines are passed over, as fread() treats them differently at the end of its
 * input. */
SEXP r_record_end(SEXP path, SEXP marks, SEXP offset, SEXP state) {
  const struct text text = map_text(path, marks);
  const char *at = line_at(&text, Rf_asReal(offset));
  quoting now = (quoting)Rf_asInteger(state);
  for (bool goes_on = true; goes_on && at < text.end;) {
    const char *next = next_line(&text, at);
    now = pass_quotes(&text, at, next, now, NULL);
    goes_on = now == QUOTED || is_blank_line(at, next);
    at = next;
  }
  unmap_text(&text);
  return Rf_ScalarReal((double)(at - text.start));
}

/* For each line: the fields of the record that starts there; 0 if it is blank; or NA, also if its
 * quotes are irregular. */
static void count_fields(const struct text *text, int *fields) {
  quoting state = OUTSIDE;
  int *record = fields;
  int count = 0;
  bool is_odd = false;
  for (const char *at = text->start; at < text->end; fields++) {
    const char *end = next_line(text, at);
    *fields = NA_INTEGER;
    if (state == OUTSIDE) {
      record = fields;
      count = !is_blank_line(at, end) ||
              (text->separator != ' ' && find(at, end, text->separator) < end);
      is_odd = false;
    }
    for (const char *next = NULL; at < end; at = next + (next < end)) {
      next = find(at, end, text->separator);
      state = pass_quotes(text, at, next, state, &is_odd);
      const bool is_padding = text->separator == ' ' && (next == at || is_blank_line(next, end));
      count += next < end && state == OUTSIDE && !is_padding;
    }
    *record = is_odd ? NA_INTEGER : count;
  }
}

static int64_t lines_before(const struct text *text, const char *end) {
  int64_t lines = 0;
  for (const char *at = text->start; at < end; at = next_line(text, at)) {
    lines++;
  }
  return lines;
}

SEXP r_count_lines(SEXP path, SEXP marks, SEXP offset) {
  const struct text text = map_text(path, marks);
  const int64_t lines = lines_before(&text, line_at(&text, Rf_asReal(offset)));
  unmap_text(&text);
  return Rf_ScalarReal((double)lines);
}

/* The file is mapped twice, as a failed allocation in between would leak a mapping. */
SEXP r_count_fields(SEXP path, SEXP marks) {
  SEXP all = PROTECT(Rf_ScalarReal(0x1p62));
  SEXP fields = PROTECT(Rf_allocVector(INTSXP, (R_xlen_t)REAL(r_count_lines(path, marks, all))[0]));
  const struct text text = map_text(path, marks);
  count_fields(&text, INTEGER(fields));
  unmap_text(&text);
  UNPROTECT(2);
  return fields;
}
