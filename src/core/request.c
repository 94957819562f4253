#include "core/request.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/pages.h"
#include "control/poison.h"
#include "core/reduce.h"

struct allocation {
  struct allocation *next;
  alignas(16) uint8_t data[];
};

struct request *request_new(void) {
  return calloc(1, sizeof(struct request));
}

void *request_copy(struct request *request, const void *data, int64_t bytes) {
  struct allocation *allocation = malloc(sizeof *allocation + (size_t)bytes);
  if (allocation == NULL) {
    return NULL;
  }
  allocation->next = request->allocations;
  request->allocations = allocation;
  pages_expect_writes(allocation->data, bytes);
  return data == NULL ? allocation->data : memcpy(allocation->data, data, (size_t)bytes);
}

void request_free(struct request *request) {
  while (request->allocations != NULL) {
    struct allocation *next = request->allocations->next;
    free(request->allocations);
    request->allocations = next;
  }
  free(request);
}

/* Makes a home for every other rank's part. False without memory. */
static bool make_room(struct request *request, struct share *share) {
  request->part_count = share->count;
  request->parts = request_copy(request, share->parts, share->count * (int64_t)sizeof(struct part));
  for (int64_t i = 0; request->parts != NULL && i < share->count; i++) {
    struct part *part = &request->parts[i];
    if (share_sender(share, i) == share->comm->rank) {
      continue;
    }
    const void *bulk = request_copy(request, NULL, part->bulk_bytes);
    const struct span span = span_of(bulk, part->bulk_bytes);
    part->head = request_copy(request, part->head, part->head_bytes);
    part->source = share->parts[i].sink = request_copy(request, &span, sizeof span);
    if (bulk == NULL || part->head == NULL || part->source == NULL) {
      return false;
    }
  }
  return request->parts != NULL;
}

static status collect(struct request *request, struct intent intent, int32_t from,
                      const struct part *own, holding holds) {
  struct share share;
  if (share_begin(&share, request->comm, from, EVERYONE) != STATUS_OK) {
    return poison(STATUS_NO_MEMORY);
  }
  if (share_own_parts(&share) != NULL) {
    *share_own_parts(&share) = *own;
  }
  const status heads = share_heads(&share, intent);
  if (heads != STATUS_OK && heads != STATUS_NO_MEMORY) {
    return heads;
  }
  bool any_without = heads != STATUS_OK || !make_room(request, &share);
  if (share.votes) {
    TRY(round_vote(request->comm, any_without, &any_without));
    share.votes = false;
  } else if (any_without) {
    TRY(share_drop_bulk(&share));
  }
  if (any_without) {
    return FAIL(STATUS_NO_MEMORY, "A rank cannot allocate the result of %s().", request->name);
  }
  request->holds = holds;
  return share_bulk(&share);
}

static status attempt(struct request *request) {
  if (request->intent.flags != 0) {
    return round_meet(request->comm, request->intent);
  }
  if (request->aim != HOLDS_REDUCTION) {
    const struct part *own = request->aim == HOLDS_PIECES ? &request->piece : &request->object;
    return collect(request, request->intent, request->from, own, request->aim);
  }
  int64_t finished = 0;
  TRY(comm_reduce(request->comm, request->intent, &request->plan, EVERYONE, &finished));
  request->holds = HOLDS_REDUCTION;
  return finished == request->plan.bytes ? STATUS_OK : STATUS_SHAPES_DIFFER;
}

static void run(struct task *task) {
  struct request *request = (struct request *)task;
  const struct intent follow_up = {0};
  request->comm->call = request->name;
  status outcome = attempt(request);
  if (outcome == STATUS_CALLS_DIFFER) {
    outcome = collect(request, follow_up, EVERYONE, &request->description, HOLDS_CALLS);
  } else if (outcome == STATUS_SHAPES_DIFFER) {
    outcome = collect(request, follow_up, EVERYONE, &request->object, HOLDS_OBJECTS);
  } else if (outcome == STATUS_ABSENT) {
    const struct digest *verdict = request->comm->round.verdict;
    request->absent = request_copy(request, verdict, (int64_t)sizeof *verdict + verdict->bytes);
  }
  request->status = outcome;
  snprintf(request->detail, sizeof request->detail, "%s", status_detail());
}

status request_start(struct request *request, bool threaded) {
  request->task.run = run;
  if (threaded && request->comm->size > 1) {
    const status submitted = worker_submit(&request->comm->worker, &request->task);
    return submitted == STATUS_OK ? submitted : poison(submitted);
  }
  run(&request->task);
  request->task.done = true;
  return STATUS_OK;
}

status request_wait(const struct request *request) {
  struct wait wait = {.occasion = {&request->comm->party, 0, request->name}};
  status waited = STATUS_OK;
  wait_lend_core(true);
  while (!request->task.done && waited == STATUS_OK) {
    waited = wait_pause(&wait);
  }
  wait_lend_core(false);
  TRY(waited);
  return request->status == STATUS_OK ? STATUS_OK : FAIL(request->status, "%s", request->detail);
}
