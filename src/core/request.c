#include "core/request.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/pages.h"
#include "control/poison.h"
#include "core/node_memory.h"
#include "core/reduce.h"

struct allocation {
  struct allocation *next;
  alignas(16) uint8_t data[];
};

struct request *request_new(struct comm *twin, int64_t spare) {
  const int64_t own = round_up(sizeof(struct request), 16);
  struct request *request = malloc((size_t)(own + spare));
  if (request != NULL) {
    *request = (struct request){twin, .spare = (uint8_t *)request + own, .spare_bytes = spare};
  }
  return request;
}

void *request_memory(struct request *request, int64_t bytes) {
  bytes = round_up(bytes, 16);
  if (bytes <= request->spare_bytes) {
    request->spare_bytes -= bytes;
    return request->spare + request->spare_bytes;
  }
  struct allocation *allocation = malloc(sizeof *allocation + (size_t)bytes);
  if (allocation == NULL) {
    return NULL;
  }
  allocation->next = request->allocations;
  request->allocations = allocation;
  pages_expect_writes(allocation->data, bytes);
  return allocation->data;
}

void request_free(struct request *request) {
  while (request->allocations != NULL) {
    struct allocation *next = request->allocations->next;
    free(request->allocations);
    request->allocations = next;
  }
  free(request);
}

static void *copy_of(struct request *request, const void *data, int64_t bytes) {
  void *copy = request_memory(request, bytes);
  return copy == NULL ? NULL : memcpy(copy, data, (size_t)bytes);
}

/* Allocates room for every other rank's message, and returns them all. NULL without memory. */
static struct message *stage_messages(struct request *request) {
  const struct delivery *delivery = &request->delivery;
  struct message *messages =
      copy_of(request, delivery->messages, delivery->count * (int64_t)sizeof *messages);
  for (int64_t i = 0; messages != NULL && i < delivery->count; i++) {
    struct message *message = &messages[i];
    if (delivery_sender(delivery, i) == delivery->comm->rank) {
      continue;
    }
    const struct span bulk =
        span_of(request_memory(request, message->bulk_bytes), message->bulk_bytes);
    message->head = copy_of(request, message->head, message->head_bytes);
    message->source = delivery->messages[i].sink = copy_of(request, &bulk, sizeof bulk);
    if (bulk.start == NULL || message->head == NULL || message->source == NULL) {
      return NULL;
    }
  }
  return messages;
}

static void offer(struct request *request, struct intent intent, int32_t from,
                  const struct message *own) {
  if (delivery_begin(&request->delivery, request->comm, from, EVERYONE) != STATUS_OK) {
    request->status = poison(STATUS_NO_MEMORY);
    return;
  }
  if (delivery_own_messages(&request->delivery) != NULL) {
    *delivery_own_messages(&request->delivery) = *own;
  }
  delivery_post(&request->delivery, intent);
}

static status collect(struct request *request) {
  struct delivery *delivery = &request->delivery;
  TRY(request->status);
  const status heads = delivery_await_heads(delivery);
  TRY(heads == STATUS_NO_MEMORY ? STATUS_OK : heads);
  struct message *messages = heads == STATUS_OK ? stage_messages(request) : NULL;
  status outcome = STATUS_CALLS_DIFFER;
  if (messages != NULL) {
    outcome = delivery_bulk(delivery);
  } else {
    (void)(delivery->votes ? round_refuse(delivery->comm) : delivery_drop_bulk(delivery));
  }
  delivery->messages = messages;
  return outcome == STATUS_CALLS_DIFFER
             ? FAIL(STATUS_NO_MEMORY, "A rank cannot allocate the result of %s().", request->name)
             : outcome;
}

static bool is_bare_round(const struct request *request) {
  return request->withdrawal != NULL || (request->intent.flags & DIGEST_DIFFERS);
}

void request_post(struct request *request, uint64_t step) {
  struct comm *comm = request->comm;
  struct intent intent = request->intent;
  intent.call = hash_word(intent.call, step);
  intent.flags |= request->enclosed != NULL ? DIGEST_ENCLOSES : 0;
  intent.flags |= comm->is_open ? 0 : DIGEST_CONTINUES;
  comm->call = request->name;
  if (is_bare_round(request)) {
    struct digest *own = round_open(comm, intent);
    if (request->withdrawal != NULL) {
      cause_write(request->withdrawal, comm->rank, own);
    }
    round_post(comm, NULL);
  } else if (request->plan != NULL) {
    reduce_post(comm, intent, request->plan);
  } else {
    offer(request, intent, request->from, &request->own);
  }
}

static status finish(struct request *request) {
  if (is_bare_round(request)) {
    return round_await(request->comm);
  }
  if (request->plan == NULL) {
    return collect(request);
  }
  int64_t finished = 0;
  TRY(reduce_await(request->comm, request->plan, EVERYONE, &finished));
  return finished == request->plan->bytes ? STATUS_OK : STATUS_SHAPES_DIFFER;
}

bool request_goes_on(const struct digest *known) {
  if (known->flags & DIGEST_ABSENT) {
    return (known->flags & DIGEST_ENCLOSES) && !(known->flags & DIGEST_LEFT);
  }
  return !round_ends_call(known);
}

/* Tells a rank that failed in the arguments which requests the others started in theirs. */
static void tell_enclosed(struct request *request) {
  struct comm *comm = request->comm;
  const struct cause none = cause_of(DIGEST_FAILED, "");
  cause_write(request->enclosed != NULL ? request->enclosed : &none, comm->rank,
              round_open(comm, (struct intent){.flags = DIGEST_FAILED}));
  if (round_run(comm, NULL) == STATUS_ABSENT && request->withdrawal != NULL) {
    const struct digest *verdict = comm->round->verdict;
    if ((request->skipped = copy_of(request, verdict, digest_bytes(verdict))) == NULL) {
      poison(STATUS_NO_MEMORY);
    }
  }
}

void request_complete(struct request *request) {
  status outcome = finish(request);
  if (outcome == STATUS_CALLS_DIFFER || outcome == STATUS_SHAPES_DIFFER) {
    offer(request, (struct intent){0}, EVERYONE, &request->dossier);
    const status gathered = collect(request);
    outcome = gathered == STATUS_OK ? outcome : gathered;
  }
  if (outcome == STATUS_ABSENT) {
    const struct digest *verdict = request->comm->round->verdict;
    request->absent = copy_of(request, verdict, digest_bytes(verdict));
    if (request_goes_on(verdict)) {
      tell_enclosed(request);
    }
  }
  if (outcome != STATUS_OK) {
    request->detail = copy_of(request, status_detail(), (int64_t)strlen(status_detail()) + 1);
  }
  /* The first request has shown that every rank is here. */
  if (!request->comm->is_open && outcome != STATUS_ABSENT && poison_cause() == NULL) {
    (void)node_memory_for_rounds(request->comm);
  }
  request->status = outcome;
}
