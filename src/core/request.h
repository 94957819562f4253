/* A collective that a worker runs, on a communicator's twin, while R computes.
 *
 * Ranks collect their requests at different times, so a request never needs a rank's R again.
 * Where a blocking call would confer in R, the worker gathers what R needs to finish alone: every
 * rank's description of its call, or every rank's operand. */
#ifndef TUTTI_REQUEST_H
#define TUTTI_REQUEST_H

#include "core/share.h"

typedef enum { HOLDS_REDUCTION, HOLDS_PIECES, HOLDS_OBJECTS, HOLDS_CALLS } holding;

struct request {
  struct task task;
  struct comm *comm; /* the twin */
  const char *name;
  struct intent intent;
  int32_t from; /* the rank whose object is shared, or EVERYONE */
  holding aim;  /* what it holds if the ranks agree: a reduction, pieces of a join, or objects */
  struct plan plan;
  struct part piece, object, description;

  /* The outcome. Each part has its bulk as its one source span. */
  status status;
  char detail[STATUS_DETAIL_BYTES];
  holding holds;
  struct part *parts;
  int64_t part_count;
  struct digest *absent;
  struct allocation *allocations;
};

/* A zeroed request, or NULL. */
struct request *request_new(void);

/* A copy that lasts as long as the request; NULL without memory. `data` may be NULL. */
void *request_copy(struct request *request, const void *data, int64_t bytes);

/* Without `threaded`, the request runs at once. */
status request_start(struct request *request, bool threaded);
status request_wait(const struct request *request);

/* It must be done, or never started. */
void request_free(struct request *request);

#endif
