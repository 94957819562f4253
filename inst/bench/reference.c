/* The benchmark's loops in C, and its helpers. */
#include <mpi.h>
#include <string.h>
#include <time.h>

#define R_NO_REMAP
#include <Rinternals.h>
#include <tutti.h>

SEXP reference_start(void);
SEXP reference_stop(void);
SEXP reference_barrier(void);
SEXP reference_clock(void);
SEXP reference_change(SEXP x);
SEXP reference_loop(SEXP through, SEXP call, SEXP x, SEXP result, SEXP times, SEXP handle);

enum { MOST_RANKS = 256, CACHE_LINE = 64 };
static int rank, size;
static MPI_Op own_op;

static void larger(void *total, const void *next, int64_t count, void *context) {
  (void)context;
  for (int64_t i = 0; i < count; i++) {
    const double other = ((const double *)next)[i];
    ((double *)total)[i] = other > ((double *)total)[i] ? other : ((double *)total)[i];
  }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void larger_for_mpi(void *in, void *in_out, int *count, MPI_Datatype *type) {
  larger(in_out, in, *count, type);
}

SEXP reference_start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Op_create(larger_for_mpi, 0, &own_op);
  return Rf_ScalarInteger(rank);
}

SEXP reference_stop(void) {
  MPI_Finalize();
  return R_NilValue;
}

SEXP reference_barrier(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return R_NilValue;
}

SEXP reference_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return Rf_ScalarReal((double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
}

/* 0 for a type that has no numbers. */
static int64_t element_bytes(SEXP x) {
  static const int8_t sizes[RAWSXP + 1] = {
      [LGLSXP] = 4, [INTSXP] = 4, [REALSXP] = 8, [CPLXSXP] = 16, [RAWSXP] = 1};
  return TYPEOF(x) <= RAWSXP ? sizes[TYPEOF(x)] : 0;
}

/* Writes to every cache line of the numbers in `x`, as a program that has just computed them has.
 * It leaves NA, and vectors whose class gives their numbers a meaning. */
SEXP reference_change(SEXP x) {
  static int32_t value;
  const SEXPTYPE type = TYPEOF(x);
  for (R_xlen_t i = 0; type == VECSXP && i < XLENGTH(x); i++) {
    /* A shorter one may be a constant of the function that made the list. */
    if (Rf_xlength(VECTOR_ELT(x, i)) < 5) {
      continue;
    }
    reference_change(VECTOR_ELT(x, i));
  }
  if (element_bytes(x) == 0 || Rf_isObject(x) || ALTREP(x)) {
    return R_NilValue;
  }
  uint8_t *line = (uint8_t *)DATAPTR_RO(x);
  value = !value;
  for (const uint8_t *end = line + XLENGTH(x) * element_bytes(x); line < end; line += CACHE_LINE) {
    if (type == RAWSXP) {
      *line = (uint8_t)value;
    } else if (type == INTSXP || type == LGLSXP) {
      *(int *)line = *(int *)line == NA_INTEGER ? NA_INTEGER : value;
    } else {
      *(double *)line = *(double *)line == *(double *)line ? value : *(double *)line;
    }
  }
  return R_NilValue;
}

typedef enum { ALLREDUCE, REDUCE_WITH, REDUCE, BCAST, ALLGATHER, GATHER, BARRIER } collective;

static const char *const collectives[] = {"allreduce", "reduce_with", "reduce_to", "bcast",
                                          "allgather", "gather_to",   "barrier"};

struct buffers {
  void *in, *out;
  int count;
  int is_double;
};

static void call_mpi(collective call, struct buffers b) {
  MPI_Datatype type = b.is_double ? MPI_DOUBLE : MPI_INT;
  MPI_Comm all = MPI_COMM_WORLD;
  switch (call) {
  case ALLREDUCE:
  case REDUCE_WITH:
    MPI_Allreduce(b.in, b.out, b.count, type, call == ALLREDUCE ? MPI_SUM : own_op, all);
    break;
  case REDUCE:
    MPI_Reduce(b.in, b.out, b.count, type, MPI_SUM, 0, all);
    break;
  case BCAST:
    MPI_Bcast(rank == 0 ? b.in : b.out, b.count, type, 0, all);
    break;
  case ALLGATHER:
    MPI_Allgather(b.in, b.count, type, b.out, b.count, type, all);
    break;
  case GATHER:
    MPI_Gather(b.in, b.count, type, b.out, b.count, type, 0, all);
    break;
  default:
    MPI_Barrier(all);
  }
}

static tutti_status call_tutti(collective call, struct buffers b, tutti_comm *comm) {
  const tutti_type type = b.is_double ? TUTTI_DOUBLE : TUTTI_INTEGER;
  int64_t counts[MOST_RANKS];
  switch (call) {
  case ALLREDUCE:
    return tutti_allreduce(b.in, b.out, b.count, type, TUTTI_SUM, comm);
  case REDUCE_WITH:
    return tutti_reduce_with(b.in, b.out, b.count, 8, larger, NULL, TUTTI_EVERY_RANK, comm);
  case REDUCE:
    return tutti_reduce(b.in, b.out, b.count, type, TUTTI_SUM, 0, comm);
  case BCAST:
    return tutti_bcast(rank == 0 ? b.in : b.out, b.count, type, 0, comm);
  case ALLGATHER:
    for (int32_t i = 0; i < size; i++) {
      counts[i] = b.count;
    }
    return tutti_allgatherv(b.in, b.out, counts, type, comm);
  default:
    return tutti_barrier(comm);
  }
}

/* Repeats a collective on the same buffers, through "mpi", "tutti" or "nothing". The
 * input changes between calls. */
SEXP reference_loop(SEXP through, SEXP call, SEXP x, SEXP result, SEXP times, SEXP handle) {
  const char way = CHAR(STRING_ELT(through, 0))[0];
  collective chosen = ALLREDUCE;
  while (strcmp(collectives[chosen], CHAR(STRING_ELT(call, 0))) != 0) {
    chosen++;
  }
  const struct buffers buffers = {(void *)DATAPTR_RO(x), (void *)DATAPTR_RO(result), LENGTH(x),
                                  TYPEOF(x) == REALSXP};
  tutti_comm *comm = NULL;
  if (way == 't' && tutti_comm_of(handle, &comm) == TUTTI_OK) {
    rank = tutti_rank(comm);
    size = tutti_size(comm);
  }
  for (int32_t left = Rf_asInteger(times); left > 0; left--) {
    if (way == 'm') {
      call_mpi(chosen, buffers);
    } else if (way == 't' && call_tutti(chosen, buffers, comm) != TUTTI_OK) {
      Rf_error("%s", tutti_last_message());
    }
    reference_change(x);
  }
  const int is_rooted = chosen == REDUCE || chosen == GATHER;
  return is_rooted && rank != 0 ? R_NilValue : result;
}
