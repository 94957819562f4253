/* One collective call, from its arguments to its result or its error. */
#ifndef TUTTI_CALL_H
#define TUTTI_CALL_H

#include "bridge/hash.h"
#include "bridge/raise.h"
#include "bridge/trace.h"
#include "core/round.h"

enum { MOST_OPTIONS = 5, ARENA_BYTES = 24 * 1024 };

struct call {
  const char *name;
  SEXP handle;
  struct comm *comm;
  struct intent intent;
  /* What the ranks must agree on, kept only to word a mismatch. */
  int32_t option_count;
  const char *option_names[MOST_OPTIONS];
  SEXP options[MOST_OPTIONS];
  bool is_guarded; /* an error needs no round: call_prepare() is under way, or the call is local */
  struct trace_mark mark;
  SEXP kept;
  PROTECT_INDEX kept_index;
  int64_t kept_count, arena_used;
  alignas(16) uint8_t arena[ARENA_BYTES];
};

/* These two bracket every call, and use one slot of R's protection stack between them. */
void call_begin(struct call *call, const char *name, SEXP handle);
SEXP call_end(const struct call *call, SEXP result);

/* In place of call_begin(), for packing or joining that involves no communicator. */
void call_begin_locally(struct call *call);

/* Runs local work that comes before a round. If it raises an error, this rank refuses that round,
 * and the error is raised on every rank. */
SEXP call_prepare(struct call *call, SEXP (*work)(void *), void *data);

/* The same, without the cost of catching errors where the work raises none but by call_reject(). */
void call_prepare_unless(struct call *call, bool is_safe, SEXP (*work)(void *), void *data);

/* Raises a tutti_bad_argument: on every rank, before a round; on this one alone, without `call`. */
__attribute__((noreturn, format(printf, 2, 3))) void call_reject(struct call *call,
                                                                 const char *format, ...);

/* Raises the condition for any status but STATUS_OK. `call` may be NULL outside a collective. */
void check_status(struct call *call, status outcome);

/* Both last until the call ends, however it ends. */
void *call_memory(struct call *call, int64_t bytes);
SEXP call_keep(struct call *call, SEXP x);

/* Each checks an argument, and makes it something that the ranks must agree on. */
void call_option(struct call *call, const char *name, SEXP value, uint64_t meaning);
bool call_flag(struct call *call, const char *name, SEXP value);
int32_t call_root(struct call *call, SEXP root);

typedef enum { BY_ROWS, BY_COLUMNS, AS_LIST } arrangement;
arrangement call_arrangement(struct call *call, const char *name, SEXP value);

/* The rank that `value` names; call_reject() if it names none. */
int32_t as_rank(struct call *call, const struct comm *comm, const char *name, SEXP value);

/* The options as a named list. */
SEXP call_options(const struct call *call);

#endif
