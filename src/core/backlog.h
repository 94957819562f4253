/* The unfinished requests of a twin, in the order that they were started.
 *
 * R's thread moves them on whenever it is in tutti, as far as that takes no waiting; that is all
 * that a small request needs. A helper thread takes the backlog over for a transfer. Where this
 * rank cannot tell whether others will need it for one, the helper looks in every millisecond. */
#ifndef TUTTI_BACKLOG_H
#define TUTTI_BACKLOG_H

#include "core/request.h"

/* Without threads, a request that needs a transfer holds up R's thread. */
void backlog_allow_threads(bool allowed);

void backlog_add(struct request *request);

/* Adds a request that only says why this rank takes no part, and that frees itself. One that the
 * rank `has_left` is a debt, and stands for the requests in its arguments too. */
status backlog_withdraw(struct comm *twin, const struct cause *cause, uint16_t depth,
                        bool has_left);

void backlog_advance(struct comm *twin);
void backlog_advance_all(void);

/* Waits for the requests up to that number, and can be broken. */
status backlog_wait(struct comm *twin, uint64_t number, const char *call);

static inline bool backlog_is_empty(const struct comm *twin) {
  return twin->backlog.finished == twin->backlog.started;
}

static inline bool backlog_has_debt(const struct comm *twin) {
  return twin->backlog.finished < twin->backlog.debt;
}

/* A request's place among those of the other ranks. */
static inline uint64_t backlog_step(const struct comm *twin, uint64_t number) {
  return number + twin->backlog.covered;
}

/* Returns whether there were any. */
bool backlog_forgive_debts(void);

/* On all communicators. */
uint64_t backlog_all_started(void);

#endif
