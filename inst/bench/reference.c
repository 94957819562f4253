/* What the R packages are measured against: loops over MPI itself, and the floor, which only
 * allocates a result and moves its bytes between two cores. Called from R, so that the floor pays
 * for the same allocator and garbage collector. */
#define R_NO_REMAP
#include <Rinternals.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <tutti.h>

enum { CHUNK = 64 * 1024, DEPTH = 4, PAGE = 4096 };

/* What one rank sends. */
struct channel {
  _Alignas(128) _Atomic int64_t written;
  _Alignas(128) _Atomic int64_t read;
  _Alignas(128) uint8_t chunks[DEPTH][CHUNK];
};

static struct channel *channels;
static MPI_Win window;
static int rank;

SEXP reference_start(SEXP with_floor);
SEXP reference_stop(void);
SEXP reference_barrier(void);
SEXP reference_mpi(SEXP name, SEXP x, SEXP result, SEXP times, SEXP handle);
SEXP reference_floor(SEXP x, SEXP copies, SEXP one_way, SEXP advice);

SEXP reference_start(SEXP with_floor) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (Rf_asLogical(with_floor)) {
    uint8_t *start = NULL;
    MPI_Aint bytes = rank == 0 ? 3 * sizeof *channels : 0;
    int unit = 1;
    MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &start, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &start);
    channels = (struct channel *)(start + (-(uintptr_t)start & (PAGE - 1)));
    memset(&channels[rank], 0, sizeof *channels);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return Rf_ScalarInteger(rank);
}

SEXP reference_stop(void) {
  if (channels != NULL) {
    MPI_Win_free(&window);
  }
  MPI_Finalize();
  return R_NilValue;
}

SEXP reference_barrier(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return R_NilValue;
}

static void *data_of(SEXP x) { return TYPEOF(x) == REALSXP ? (void *)REAL(x) : (void *)INTEGER(x); }

/* Repeats one collective on the same buffers: MPI's, or with a `handle` tutti's allreduce. */
SEXP reference_mpi(SEXP name, SEXP x, SEXP result, SEXP times, SEXP handle) {
  const char *call = CHAR(STRING_ELT(name, 0));
  MPI_Datatype type = TYPEOF(x) == REALSXP ? MPI_DOUBLE : MPI_INT;
  void *in = data_of(x);
  void *out = data_of(result);
  const int n = LENGTH(x);
  tutti_comm *comm = NULL;
  if (handle != R_NilValue && tutti_comm_of(handle, &comm) != TUTTI_OK) {
    Rf_error("%s", tutti_last_message());
  }
  for (int32_t left = Rf_asInteger(times); left > 0; left--) {
    if (comm != NULL) {
      tutti_allreduce(in, out, n, TUTTI_DOUBLE, TUTTI_SUM, comm);
    } else if (strcmp(call, "allreduce") == 0) {
      MPI_Allreduce(in, out, n, type, MPI_SUM, MPI_COMM_WORLD);
    } else if (strcmp(call, "reduce_to") == 0) {
      MPI_Reduce(in, out, n, type, MPI_SUM, 0, MPI_COMM_WORLD);
    } else if (strcmp(call, "bcast") == 0) {
      MPI_Bcast(rank == 0 ? in : out, n, type, 0, MPI_COMM_WORLD);
    } else if (strcmp(call, "allgather") == 0) {
      MPI_Allgather(in, n, type, out, n, type, MPI_COMM_WORLD);
    } else {
      MPI_Gather(in, n, type, out, n, type, 0, MPI_COMM_WORLD);
    }
  }
  return R_NilValue;
}

static void advise(uint8_t *start, int64_t bytes, int32_t advice) {
  const int64_t gap = (int64_t)(-(uintptr_t)start & (PAGE - 1));
  if (advice > 0 && bytes > gap + PAGE) {
    madvise(start + gap, (size_t)(bytes - gap) & -PAGE,
            advice == 1 ? MADV_HUGEPAGE : MADV_POPULATE_WRITE);
  }
}

static void stream(const uint8_t *in, uint8_t *out, int64_t bytes) {
  struct channel *own = &channels[rank];
  struct channel *other = &channels[!rank];
  int64_t sent = in == NULL ? bytes : 0;
  int64_t received = out == NULL ? bytes : 0;
  while (sent < bytes || received < bytes) {
    if (sent < bytes && own->written - own->read < DEPTH) {
      const int64_t part = bytes - sent < CHUNK ? bytes - sent : CHUNK;
      memcpy(own->chunks[own->written % DEPTH], in + sent, (size_t)part);
      atomic_store_explicit(&own->written, own->written + 1, memory_order_release);
      sent += part;
    }
    if (received < bytes && other->read < other->written) {
      const int64_t part = bytes - received < CHUNK ? bytes - received : CHUNK;
      memcpy(out + received, other->chunks[other->read % DEPTH], (size_t)part);
      atomic_store_explicit(&other->read, other->read + 1, memory_order_release);
      received += part;
    }
  }
}

/* Receives the other rank's `x` into a new vector; with 2 `copies`, beside this rank's own.
 * `advice` on its pages is none (0), huge pages (1) or mapping them at once (2). */
SEXP reference_floor(SEXP x, SEXP copies, SEXP one_way, SEXP advice) {
  const int64_t bytes = XLENGTH(x) * (TYPEOF(x) == REALSXP ? 8 : 4);
  const int32_t count = Rf_asInteger(copies);
  const bool is_one_way = Rf_asLogical(one_way);
  if (is_one_way && rank == 0) {
    stream(data_of(x), NULL, bytes);
    return x;
  }
  SEXP result = Rf_allocVector(TYPEOF(x), count * XLENGTH(x));
  uint8_t *out = data_of(result);
  advise(out, count * bytes, Rf_asInteger(advice));
  stream(is_one_way ? NULL : data_of(x), out, bytes);
  if (count == 2) {
    memcpy(out + bytes, data_of(x), (size_t)bytes);
  }
  return result;
}
