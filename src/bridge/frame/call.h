/* One call of an export, from its arguments to its result or its error. Every export runs in
 * call_run(), which holds its frame open however R leaves it. */
#ifndef TUTTI_CALL_H
#define TUTTI_CALL_H

#include "bridge/frame/raise.h"
#include "bridge/frame/trace.h"
#include "bridge/values/hash.h"
#include "core/request.h"
#include "core/settle.h"

/* `data` is a struct that starts with its struct call. */
typedef SEXP call_work(void *data);

enum { MOST_OPTIONS = 4 };

struct option {
  const char *name;
  SEXP value;
};

/* Spares a small call all allocation. */
struct arena {
  alignas(16) uint8_t bytes[24 * 1024];
};

struct call {
  struct frame frame;
  struct comm *comm;
  SEXP handle;
  SEXP env; /* of the export, where its arguments are */
  bool
      has_defaults; /* for all but `x`; evaluating them would take a tenth of a small call's time */
  struct intent intent;
  /* What the ranks must agree on, kept only to word a mismatch: of C, or as R's list. */
  struct option options[MOST_OPTIONS];
  int32_t option_count;
  SEXP option_list;
  bool is_guarded; /* an error needs no round: call_prepare() is under way, or the call is local */
  SEXP (*refuse)(SEXP problem, void *call);
  struct request *request; /* that the call starts, which then holds its memory; or NULL */
  struct trace_mark mark;
  call_work *body;
  struct sequel {
    const char *function;
    int32_t count;
    const SEXP *arguments;
  } sequel;
  SEXP steps, result, kept;
  PROTECT_INDEX kept_index;
  int64_t kept_count;
  uint8_t *spare;
  int64_t spare_bytes;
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

/* For packing or joining that involves no communicator. They use one slot of R's protection stack
 * between them. */
void call_begin_locally(struct call *call, struct arena *arena);
SEXP call_end_locally(const struct call *call, SEXP result);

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

/* A round before the user's code runs. A rank may leave the next one as it may a call's first, and
 * a trace counts no time until call_start_clock(). */
void call_meet_and_go_on(struct call *call);
void call_start_clock(struct call *call);

/* A closing round that does not close if a rank `has_more`. Returns whether one had. */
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

/* Raises a tutti_bad_argument: on every rank, before a round; on this one alone, without `call`. */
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
void *call_memory(struct call *call, int64_t bytes);
SEXP call_keep(struct call *call, SEXP x);

/* The options as a named list. */
SEXP call_options(const struct call *call);

#endif
