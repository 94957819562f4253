#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char detail[STATUS_DETAIL_BYTES];

void status_explain(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(detail, sizeof detail, format, arguments);
  va_end(arguments);
}

const char *status_detail(void) { return detail; }
