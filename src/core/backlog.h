/* The unfinished requests of a twin, in the order that they were started.
 *
 * R's thread advances them whenever it is in tutti, as far as that takes no waiting; a small
 * request needs no more. A helper thread takes the backlog over when a transfer is due. If this
 * rank cannot yet tell whether one will be, the helper checks every millisecond. */
#ifndef TUTTI_BACKLOG_H
#define TUTTI_BACKLOG_H

#include "core/request.h"

/* Every communicator has a backlog, though only a twin's is used. */
status backlog_create(struct comm *comm);
void backlog_release(struct comm *comm);

/* Without threads, a request that needs a transfer holds up R's thread. */
void backlog_allow_threads(bool allowed);

void backlog_add(struct request *request);

/* Adds a withdrawal: a request that only says why this rank takes no part, and frees itself. If
 * the rank `has_left` the call that would have started it, the withdrawal is a debt, and also
 * stands for any requests in that call's arguments. */
status backlog_withdraw(struct comm *twin, const struct cause *cause, uint16_t depth,
                        bool has_left);

void backlog_advance(struct comm *twin);
void backlog_advance_all(void);

/* Waits for the requests up to that number. An interrupt or a deadlock can end the wait. */
status backlog_wait(struct comm *twin, uint64_t number, const char *call);

bool backlog_is_empty(const struct comm *twin);
bool backlog_has_debt(const struct comm *twin);

/* The number of the last request that was started, and of the last that is a debt. */
uint64_t backlog_started(const struct comm *twin);
uint64_t backlog_debt(const struct comm *twin);

/* A request's step in the twin's channel. Unlike its number, this is the same on all ranks, even
 * after one withdrawal has stood for several requests. */
uint64_t backlog_step(const struct comm *twin, uint64_t number);

/* Whether a request was started here after backlog_all_started() was `before`. */
bool backlog_has_started_since(const struct comm *twin, uint64_t before);

/* Returns a verdict whose gaps are the requests that the last debt has skipped. It does so once,
 * when the backlog is empty, and otherwise returns NULL. */
const struct digest *backlog_take_skipped(struct comm *twin);

/* Stops counting withdrawals as debts. Returns whether there were any. */
bool backlog_forgive_debts(void);

/* How many requests this rank has started, on all communicators. */
uint64_t backlog_all_started(void);

#endif
