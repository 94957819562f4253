/* The unfinished requests of a twin, in the order that they were started.
 *
 * R's thread moves them on whenever it is in tutti, as far as that takes no waiting; that is all
 * that a small request needs. A helper thread takes the backlog over for a transfer. Where this
 * rank cannot tell whether others will need it for one, the helper looks in every millisecond. */
#ifndef TUTTI_BACKLOG_H
#define TUTTI_BACKLOG_H

#include "core/request.h"

/* Every communicator has a backlog, though only a twin's is used. */
status backlog_create(struct comm *comm);
void backlog_release(struct comm *comm);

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

bool backlog_is_empty(const struct comm *twin);
bool backlog_has_debt(const struct comm *twin);

/* The number of the last request that was started, and of the last that is a debt. */
uint64_t backlog_started(const struct comm *twin);
uint64_t backlog_debt(const struct comm *twin);

/* The step that a request is in the twin's channel. It is the same on all ranks, even where one
 * withdrawal has stood for several requests. */
uint64_t backlog_step(const struct comm *twin, uint64_t number);

/* Whether a request was started here after backlog_all_started() was `before`. */
bool backlog_has_started_since(const struct comm *twin, uint64_t before);

/* Once, when the backlog is empty: a verdict whose gaps are the requests that the last debt has
 * skipped. Otherwise NULL. */
const struct digest *backlog_take_skipped(struct comm *twin);

/* Returns whether there were any. */
bool backlog_forgive_debts(void);

/* On all communicators. */
uint64_t backlog_all_started(void);

#endif
