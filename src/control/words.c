#include "control/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "control/roster.h"

enum { MOST_RANGES = 8 };

void words_add(const struct words *words, const char *format, ...) {
  const size_t used = strlen(words->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(words->text + used, words->room - used, format, arguments);
  va_end(arguments);
}

int32_t words_add_ranks(const struct words *words, const uint8_t *is_listed, bool with_hosts) {
  int32_t count = 0;
  int32_t ranges = 0;
  for (int32_t last = 0; last < roster.size; last++) {
    const int32_t first = last;
    const char *host = roster_host(first);
    if (!is_listed[first]) {
      continue;
    }
    while (last + 1 < roster.size && is_listed[last + 1] &&
           (!with_hosts || strcmp(roster_host(last + 1), host) == 0)) {
      last++;
    }
    count += last - first + 1;
    if (++ranges > MOST_RANGES) {
      continue;
    }
    words_add(words, "%s", ranges > 1 ? ", " : "");
    words_add(words, first == last ? "rank %d" : "ranks %d-%d", first, last);
    if (with_hosts) {
      words_add(words, " (%s)", host);
    }
  }
  words_add(words, "%s", ranges > MOST_RANGES ? " and more" : "");
  return count;
}
