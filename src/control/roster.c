#include "control/roster.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/status.h"

struct roster roster;

void report(const char *format, ...) {
  char line[2 * STATUS_DETAIL_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "tutti: %s\n", line);
}
