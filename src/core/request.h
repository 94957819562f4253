/* A collective whose waiting is put off. It is the blocking collective on the communicator's
 * twin, split in two at its first round.
 *
 * Ranks await their requests at different times, so a request must complete without any rank's
 * R. Where a blocking call would go on in R because ranks differ, a request gathers a dossier
 * from every rank, and each rank's R later goes on alone with those. */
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
  const struct cause *enclosed;   /* its gaps are the requests in the arguments; or NULL */
  bool is_foreseeable;            /* this rank knows already whether one round will be enough */

  /* The outcome. The bulk of each message is its one source span. */
  status status;
  const char *detail;
  struct delivery delivery;
  const struct digest *absent;
  const struct digest *skipped; /* for a withdrawal: its gaps are the requests that it skipped */

  /* The backlog's. */
  struct request *next;
  uint64_t number;
  bool is_posted, covers_nested;
  _Atomic bool is_done; /* once set, the request is its owner's again */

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

/* Whether a request needs more than its first round. `known` is the verdict, or before that this
 * rank's own digest. */
bool request_goes_on(const struct digest *known);

/* The two halves. The second waits only if the verdict is not in, or calls for more. */
void request_post(struct request *request, uint64_t step);
void request_complete(struct request *request);

#endif
