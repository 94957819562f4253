/* What the ranks of a team and their console need of C, other than packing. */
#include <stdlib.h>

#include "bridge/entry.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/raise.h"
#include "control/wait.h"
#include "team/mpi_line.h"
#include "team/post.h"
#include "team/slots.h"

SEXP r_launched_size(void) { return Rf_ScalarInteger(job_launched_size()); }

SEXP r_is_in_call(void) { return Rf_ScalarLogical(frame_innermost() != NULL); }

SEXP r_team_join(void) {
  job_join_team(post_close);
  current_job();
  raise_status(mpi_line_open(false), NULL);
  return R_NilValue;
}

SEXP r_team_form(void) {
  const bool is_manager = current_job()->world->rank == 0;
  raise_status(job_set_manager_apart(), NULL);
  raise_status(mpi_line_open(is_manager), NULL);
  if (is_manager) {
    job_manage_team(mpi_line_dismiss);
  } else {
    job_join_team(post_close);
  }
  return R_NilValue;
}

static struct slots *slots_in(SEXP pointer) { return R_ExternalPtrAddr(pointer); }

/* Waits for a chunk, and names the line that has one: "slot", "mpi", "socket" or "side". NULL
 * after `seconds`. `after` is a rank's last command. */
SEXP r_team_wait(SEXP slots, SEXP uses_mpi, SEXP descriptor, SEXP after, SEXP seconds) {
  const bool is_console = !Rf_asLogical(uses_mpi);
  const int bell = is_console && slots != R_NilValue ? slots_in(slots)->bell : -1;
  struct pollfd wakers[] = {{Rf_asInteger(descriptor), POLLIN, 0}, {bell, POLLIN, 0}};
  for (struct waiter wait = {.is_idle = true, .wakers = wakers, .only_naps = is_console};;) {
    int64_t bytes = NO_CHUNK;
    if (slots != R_NilValue && slots_peek(slots_in(slots)) > 0) {
      return Rf_mkString("slot");
    }
    raise_status(is_console ? STATUS_OK : mpi_line_peek(&bytes), NULL);
    if (bytes != NO_CHUNK) {
      return Rf_mkString("mpi");
    }
    if (poll(wakers, 1, 0) > 0) {
      return Rf_mkString("socket");
    }
    if (post_peek((int64_t)Rf_asReal(after)) > 0) {
      return Rf_mkString("side");
    }
    if (wait.waited >= Rf_asReal(seconds)) {
      return R_NilValue;
    }
    R_CheckUserInterrupt();
    raise_status(wait_pause(&wait), NULL);
  }
}

static uint64_t region_named(SEXP digits) {
  return strtoull(CHAR(STRING_ELT(digits, 0)), NULL, 16);
}

static void close_slots(SEXP pointer) { slots_close(slots_in(pointer)); }

/* NULL if they cannot be had. */
SEXP r_slots_open(SEXP name, SEXP bell, SEXP ranks, SEXP own) {
  SEXP home = PROTECT(Rf_allocVector(RAWSXP, sizeof(struct slots)));
  SEXP pointer = PROTECT(R_MakeExternalPtr(RAW(home), R_NilValue, home));
  *slots_in(pointer) = (struct slots){.ranks = Rf_asInteger(ranks), .own = Rf_asInteger(own)};
  R_RegisterCFinalizer(pointer, close_slots);
  UNPROTECT(2);
  return slots_open(slots_in(pointer), region_named(name), CHAR(STRING_ELT(bell, 0))) ? pointer
                                                                                      : R_NilValue;
}

SEXP r_slots_unlink(SEXP name) {
  region_unlink(region_named(name));
  return R_NilValue;
}

/* Only for a message of one chunk, as it could overtake the others. */
SEXP r_slots_put(SEXP slots, SEXP rank, SEXP chunk) {
  return Rf_ScalarLogical(slots != R_NilValue && slots_put(slots_in(slots), Rf_asInteger(rank),
                                                           RAW(chunk), XLENGTH(chunk)));
}

SEXP r_slots_take(SEXP slots) {
  SEXP chunk = Rf_allocVector(RAWSXP, slots_peek(slots_in(slots)));
  slots_take(slots_in(slots), RAW(chunk));
  return chunk;
}

SEXP r_mpi_line_send(SEXP ranks, SEXP chunk) {
  for (R_xlen_t i = 0; i < XLENGTH(ranks); i++) {
    raise_status(mpi_line_send(INTEGER_ELT(ranks, i), RAW(chunk), XLENGTH(chunk)), NULL);
  }
  return R_NilValue;
}

SEXP r_mpi_line_take(void) {
  int64_t bytes = 0;
  raise_status(mpi_line_peek(&bytes), NULL);
  SEXP chunk = PROTECT(Rf_allocVector(RAWSXP, bytes));
  raise_status(mpi_line_take(RAW(chunk)), NULL);
  UNPROTECT(1);
  return chunk;
}

SEXP r_mpi_line_leave(void) {
  raise_status(mpi_line_leave(), NULL);
  return R_NilValue;
}

SEXP r_post_open(SEXP path, SEXP own_key, SEXP console_key) {
  raise_status(post_open(CHAR(STRING_ELT(path, 0)), RAW(own_key), RAW(console_key)), NULL);
  return R_NilValue;
}

SEXP r_post_take(SEXP after) {
  SEXP chunk = Rf_allocVector(RAWSXP, post_peek((int64_t)Rf_asReal(after)));
  post_take(RAW(chunk));
  return chunk;
}

SEXP r_post_begin(SEXP command) {
  return Rf_ScalarLogical(post_begin((int64_t)Rf_asReal(command)));
}

/* Also acts on an interrupt that is pending. */
SEXP r_post_allow_interrupt(SEXP is_allowed) {
  post_allow_interrupt(Rf_asLogical(is_allowed));
  R_CheckUserInterrupt();
  return R_NilValue;
}

SEXP r_post_report(SEXP chunk) {
  post_report(RAW(chunk), XLENGTH(chunk));
  return R_NilValue;
}

SEXP r_post_end(void) { return Rf_ScalarReal((double)post_end()); }

static void call_function(void *function) {
  Rf_eval(PROTECT(Rf_lang1(function)), R_BaseEnv);
  UNPROTECT(1);
}

/* The function sees none of its callers' handlers, and no jump leaves it. */
SEXP r_at_top_level(SEXP function) {
  R_ToplevelExec(call_function, function);
  return R_NilValue;
}
