/* One call of an export, from its arguments to its result or its error. Every export runs in
 * call_run(), which holds its frame open however R leaves it. */
#ifndef TUTTI_CALL_H
#define TUTTI_CALL_H

#include "bridge/frame/raise.h"
#include "bridge/frame/trace.h"
#include "bridge/values/arena.h"
#include "bridge/values/hash.h"
#include "core/settle.h"

/* `data` is a struct that starts with its struct call. */
typedef SEXP call_work(void *data);

enum { MOST_OPTIONS = 4 };

struct option {
  const char *name;
  SEXP value;
};

struct call {
  struct frame frame;
  struct comm *comm;
  SEXP handle;
  SEXP env; /* of the export, where its arguments are */
  /* All arguments but `x` are defaults. Evaluating them would take a tenth of a small call's time.
   */
  bool has_defaults;
  struct intent intent;
  /* What the ranks must agree on, kept only to word a mismatch. An export written in R gives
   * `option_list` instead. */
  struct option options[MOST_OPTIONS];
  int32_t option_count;
  SEXP option_list;
  bool is_guarded; /* an error may simply be raised: call_prepare() will tell the others */
  SEXP (*refuse)(SEXP problem, void *call);
  struct arena arena;
  struct trace_mark mark;
  call_work *body;
  struct sequel {
    const char *function;
    int32_t count;
    const SEXP *arguments;
  } sequel;
  SEXP steps, result;
};

/* What a call is. */
struct call_kind {
  frame_kind frame;
  const char *name;
  call_work *body;
};

void call_on_load(void);

/* Opens the frame, runs the body and closes the frame. `call` starts a struct for the body. */
SEXP call_run(struct call *call, struct call_kind kind, SEXP handle, SEXP env);

/* Its two halves. The first raises an error on this rank alone if it cannot use the handle. */
struct comm *call_admit(const char *name, SEXP handle);
SEXP call_run_on(struct call *call, struct comm *comm, struct request *request,
                 struct call_kind kind, SEXP handle, SEXP env);

/* Evaluates the user's code, whose time a trace does not count as the call's. */
SEXP call_evaluate(struct call *call, SEXP expr, SEXP env);

static inline SEXP call_argument(struct call *call, argument which) {
  return call->has_defaults && which != ARGUMENT_X
             ? argument_defaults[which]
             : call_evaluate(call, argument_symbols[which], call->env);
}

/* What to open the call's next round with. */
struct intent call_intent(struct call *call);

/* Says that the call's last round is past. Otherwise one that took several gets a closing round. */
static inline void call_done(struct call *call) { call->frame.is_done = true; }

/* A round before the user's code runs. The next round then counts as the call's first, which a
 * rank may leave. A trace counts no time until call_start_clock(). */
void call_meet_and_go_on(struct call *call);
void call_start_clock(struct call *call);

/* A closing round. If any rank `has_more`, the call stays open and this returns true. */
bool call_conclude(struct call *call, bool has_more);

/* A body returns this to leave the rest of the call to a function of the package. That gets the
 * arguments, which must stay protected, and a communicator whose calls are steps of this one. */
SEXP call_hand_over(struct call *call, const char *function, int32_t count, const SEXP *arguments);
#define HAND_OVER(call, function, ...)                                                             \
  call_hand_over(call, function, sizeof(SEXP[]){__VA_ARGS__} / sizeof(SEXP), (SEXP[]){__VA_ARGS__})

/* Runs local work that comes before a round. If it raises an error, this rank refuses that round,
 * and the error is raised on every rank. */
SEXP call_prepare(struct call *call, call_work *work, void *data);

/* The same, without the cost of catching errors where the work raises none but by call_reject(). */
void call_prepare_unless(struct call *call, bool is_safe, call_work *work, void *data);

/* Raises a tutti_bad_argument on every rank, so it must come before a round. If `call` is NULL,
 * only this rank raises it. */
__attribute__((noreturn, format(printf, 2, 3))) void call_reject(struct call *call,
                                                                 const char *format, ...);

/* Raises the condition for any status but STATUS_OK. `call` may be NULL outside a collective. */
void call_raise(struct call *call, status outcome);

static inline void check_status(struct call *call, status outcome) {
  if (outcome != STATUS_OK) {
    call_raise(call, outcome);
  }
}

/* Fails the call, as a digest says that a rank is absent from it. */
void call_fail(struct call *call, const struct digest *absent);

/* Both last until the call ends, however it ends. */
static inline void *call_memory(struct call *call, int64_t bytes) {
  return arena_memory(&call->arena, bytes);
}
static inline SEXP call_keep(struct call *call, SEXP x) { return arena_keep(&call->arena, x); }

/* Collective, after a first round. A list of every rank's `x`, whatever calls they are in. */
SEXP swap_objects(struct call *call, SEXP x);

/* The options as a named list. */
SEXP call_options(const struct call *call);

#endif
