/* A collective whose waiting is put off. It is the blocking one, on a communicator's twin, cut in
 * two at its first round.
 *
 * Ranks collect their requests at different times, so a request never needs a rank's R again.
 * Where a blocking call would confer in R, it gathers every rank's dossier for R to go on alone. */
#ifndef TUTTI_REQUEST_H
#define TUTTI_REQUEST_H

#include "core/delivery.h"

struct request {
  struct comm *comm; /* the twin */
  const char *name;
  struct intent intent;
  const struct plan *plan; /* of a reduction; otherwise `from` sends `own` to all */
  int32_t from;
  struct message own, dossier;
  const struct cause *withdrawal; /* why this rank takes no part, or NULL */
  const struct cause *enclosed;   /* has as gaps the requests in its arguments, or is NULL */
  bool is_foreseeable;            /* if its round is all that it needs, this rank knows so now */

  /* The outcome. Each part has its bulk as its one source span. */
  status status;
  const char *detail;
  struct delivery delivery;
  const struct digest *absent;
  const struct digest *skipped; /* for a withdrawal: has as gaps the requests that it skipped */

  /* The backlog's. */
  struct request *next;
  uint64_t number;
  bool is_posted, covers_nested;
  _Atomic bool is_done; /* its store hands the request back */

  uint8_t *spare;
  int64_t spare_bytes;
  struct allocation *allocations;
};

/* A zeroed request that has `spare` bytes at hand, or NULL. */
struct request *request_new(struct comm *twin, int64_t spare);

/* Memory that lasts as long as the request, or NULL. */
void *request_memory(struct request *request, int64_t bytes);

/* It must be done, or never started. */
void request_free(struct request *request);

/* Whether a request with this verdict, or this digest of its own, has more to wait for. */
bool request_goes_on(const struct digest *known);

/* The two halves. The second waits only if the verdict is not in, or calls for more. */
void request_post(struct request *request, uint64_t step);
void request_complete(struct request *request);

#endif
