/* tutti's collectives for the C and C++ code of other packages.
 *
 * Put tutti in both Imports and LinkingTo, import something from it in NAMESPACE so that it is
 * loaded, and include this header. No MPI header or flag is needed. Call from R's thread.
 *
 * The rules are those of the R functions: every rank makes the same call, NA follows R, and ranks
 * that disagree all get the same status. No function raises an R error. */
#ifndef TUTTI_H
#define TUTTI_H

#include <R_ext/Rdynload.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add to the end of struct tutti_interface. */
#define TUTTI_INTERFACE_VERSION 1

struct SEXPREC;

/* Valid while the R object that it came from is reachable, and not freed. */
typedef struct tutti_comm tutti_comm;

typedef enum {
  TUTTI_OK,
  TUTTI_MISMATCH,
  TUTTI_BAD_ARGUMENT,
  TUTTI_RANK_ERROR, /* another rank has left or failed */
  TUTTI_TIMEOUT,
  TUTTI_MPI_ERROR,
  TUTTI_INTERRUPTED, /* R acts on the interrupt when it next checks for one */
  TUTTI_OVERFLOW     /* an integer sum does not fit; it is NA, and all else is right */
} tutti_status;

typedef enum {
  TUTTI_LOGICAL, /* int */
  TUTTI_INTEGER, /* int */
  TUTTI_DOUBLE,
  TUTTI_COMPLEX, /* two doubles */
  TUTTI_RAW,
  TUTTI_INT64,
  TUTTI_FLOAT
} tutti_type;

/* The result has the input's type, so an op that would change it is a bad argument. */
typedef enum {
  TUTTI_SUM,
  TUTTI_PROD,
  TUTTI_MIN,
  TUTTI_MAX,
  TUTTI_MEAN,
  TUTTI_ALL,
  TUTTI_ANY,
  TUTTI_BAND,
  TUTTI_BOR,
  TUTTI_BXOR
} tutti_op;

/* Sets total[i] to total[i] (op) next[i], where `next` is from a higher rank. It must not jump. */
typedef void tutti_function(void *total, const void *next, int64_t count, void *context);

struct tutti_interface {
  int version;
  const char *(*status_text)(tutti_status code);
  const char *(*last_message)(void);
  tutti_status (*comm_of)(struct SEXPREC *object, tutti_comm **comm);
  int (*rank)(const tutti_comm *comm);
  int (*size)(const tutti_comm *comm);
  tutti_status (*barrier)(tutti_comm *comm);
  tutti_status (*reduce)(const void *in, void *out, int64_t count, tutti_type type, tutti_op op,
                         int root, tutti_comm *comm);
  tutti_status (*fold)(const void *in, void *out, int64_t count, int64_t element_bytes,
                       tutti_function *function, void *context, int root, tutti_comm *comm);
  tutti_status (*bcast)(void *data, int64_t count, tutti_type type, int root, tutti_comm *comm);
  tutti_status (*allgatherv)(const void *in, void *out, const int64_t *counts, tutti_type type,
                             tutti_comm *comm);
  int (*fortran_handle)(const tutti_comm *comm);
};

/* As the root of a reduction: every rank. */
#define TUTTI_EVERY_RANK (-1)

/* The first use raises an R error if tutti is not loaded, or is older than this header. */
static inline const struct tutti_interface *tutti(void) {
  typedef const struct tutti_interface *getter(int version);
  static const struct tutti_interface *found = 0;
  if (!found) {
    found = ((getter *)(void (*)(void))R_GetCCallable("tutti", "tutti_interface"))(
        TUTTI_INTERFACE_VERSION);
  }
  return found;
}

static inline const char *tutti_status_text(tutti_status code) {
  return tutti()->status_text(code);
}

/* The full message of the last failure, as the R functions would word it. */
static inline const char *tutti_last_message(void) { return tutti()->last_message(); }

/* From a communicator of R, such as the value of comm_world(). */
static inline tutti_status tutti_comm_of(struct SEXPREC *object, tutti_comm **comm) {
  return tutti()->comm_of(object, comm);
}

static inline int tutti_rank(const tutti_comm *comm) { return tutti()->rank(comm); }
static inline int tutti_size(const tutti_comm *comm) { return tutti()->size(comm); }
static inline tutti_status tutti_barrier(tutti_comm *comm) { return tutti()->barrier(comm); }

/* In every reduction `out` may be `in`. Only the root's `out` is used. */
static inline tutti_status tutti_reduce(const void *in, void *out, int64_t count, tutti_type type,
                                        tutti_op op, int root, tutti_comm *comm) {
  return tutti()->reduce(in, out, count, type, op, root, comm);
}

static inline tutti_status tutti_allreduce(const void *in, void *out, int64_t count,
                                           tutti_type type, tutti_op op, tutti_comm *comm) {
  return tutti()->reduce(in, out, count, type, op, TUTTI_EVERY_RANK, comm);
}

/* Reduces elements of any size with a C function, in rank order, to `root` or TUTTI_EVERY_RANK.
 * Each receiver sees every rank's elements, so prefer a built-in op for large jobs. */
static inline tutti_status tutti_reduce_with(const void *in, void *out, int64_t count,
                                             int64_t element_bytes, tutti_function *function,
                                             void *context, int root, tutti_comm *comm) {
  return tutti()->fold(in, out, count, element_bytes, function, context, root, comm);
}

static inline tutti_status tutti_bcast(void *data, int64_t count, tutti_type type, int root,
                                       tutti_comm *comm) {
  return tutti()->bcast(data, count, type, root, comm);
}

/* `counts` has every rank's count. `out` receives the pieces in rank order; `in` may be this
 * rank's place in it. */
static inline tutti_status tutti_allgatherv(const void *in, void *out, const int64_t *counts,
                                            tutti_type type, tutti_comm *comm) {
  return tutti()->allgatherv(in, out, counts, type, comm);
}

#ifdef __cplusplus
}
#endif

#endif
