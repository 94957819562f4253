/* What started this process, as far as its environment and its ancestors tell. */
#ifndef TUTTI_LAUNCHER_H
#define TUTTI_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

struct launcher {
  const char *name;
  int32_t size;    /* how many ranks it started; 0 if it does not say */
  bool has_others; /* for certain */
  bool inherited;  /* the launcher started an ancestor, so this process is no rank */
};

/* Also marks the environment, so that this process's children know that they are no ranks. */
struct launcher launcher_detect(void);

#endif
