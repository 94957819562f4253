#include "floor.h"

#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK = 32 * 1024, DEPTH = 8, PAGE = 4096, MOST_RANKS = 16, MOST_LEAVES = 4096 };

static const struct pattern {
  const char *name;
  enum { NEIGHBOUR, ROOT, ALL } from;
  enum { WHOLE, ONE_SHARE, OTHER_SHARES } sent;
  bool to_root, keeps_own, in_place;
} patterns[] = {
    {"swap", .from = NEIGHBOUR},
    {"swap in place", NEIGHBOUR, .in_place = true},
    {"alltoall", NEIGHBOUR, .sent = OTHER_SHARES},
    {"reduce", NEIGHBOUR, .to_root = true},
    {"reduce_scatter", NEIGHBOUR, .sent = ONE_SHARE},
    {"allgather", ALL, .keeps_own = true},
    {"gather", ALL, .to_root = true, .keeps_own = true},
    {"bcast", .from = ROOT},
    {"scatter", ROOT, ONE_SHARE, .keeps_own = true},
};

/* What one rank sends. The first chunk goes with its arrival; arrivals take turns in two slots. */
static struct channel {
  struct arrival {
    _Alignas(128) _Atomic int64_t call;
    int64_t bytes, first_chunk;
    uint8_t data[CHUNK];
  } arrivals[2];
  _Alignas(128) _Atomic int64_t written;
  struct {
    _Alignas(128) _Atomic int64_t chunks;
  } read_by[MOST_RANKS];
  _Alignas(128) uint8_t chunks[DEPTH][CHUNK];
} * channels;

static int rank, size;
static bool is_crowded;
static MPI_Comm leaders;

/* The vectors in an object, read as one stream. */
static struct leaf {
  const uint8_t *data;
  int64_t bytes;
} leaves[MOST_LEAVES];
static int32_t leaf_count;

struct position {
  int32_t leaf;
  int64_t offset;
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

int64_t element_bytes(SEXP x) {
  static const int8_t sizes[RAWSXP + 1] = {
      [LGLSXP] = 4, [INTSXP] = 4, [REALSXP] = 8, [CPLXSXP] = 16, [STRSXP] = 8, [RAWSXP] = 1};
  return TYPEOF(x) <= RAWSXP ? sizes[TYPEOF(x)] : 0;
}

static int64_t list_leaves(SEXP x) {
  int64_t bytes = 0;
  if (element_bytes(x) > 0 && leaf_count < MOST_LEAVES) {
    bytes = XLENGTH(x) * element_bytes(x);
    leaves[leaf_count++] = (struct leaf){DATAPTR_RO(x), bytes};
  }
  for (R_xlen_t i = 0; TYPEOF(x) == VECSXP && i < XLENGTH(x); i++) {
    bytes += list_leaves(VECTOR_ELT(x, i));
  }
  return bytes;
}

static void read_leaves(struct position *at, uint8_t *out, int64_t bytes) {
  while (bytes > 0) {
    const int64_t part = least(bytes, leaves[at->leaf].bytes - at->offset);
    memcpy(out, leaves[at->leaf].data + at->offset, (size_t)part);
    out += part;
    bytes -= part;
    at->offset += part;
    *at = at->offset == leaves[at->leaf].bytes ? (struct position){at->leaf + 1, 0} : *at;
  }
}

SEXP floor_start(void) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Win window = MPI_WIN_NULL;
  uint8_t *start = NULL;
  int unit = 1;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank);
  MPI_Comm_size(node, &size);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &leaders);
  is_crowded = ranks > sysconf(_SC_NPROCESSORS_ONLN);
  MPI_Aint bytes = rank == 0 ? (MPI_Aint)sizeof *channels * size + PAGE : 0;
  MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, node, &start, &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, &start);
  channels = (struct channel *)(start + (-(uintptr_t)start & (PAGE - 1)));
  memset(&channels[rank], 0, sizeof *channels);
  MPI_Barrier(node);
  return R_NilValue;
}

int32_t floor_pattern_named(const char *name) {
  int32_t number = 0;
  while (strcmp(patterns[number].name, name) != 0) {
    number++;
  }
  return number;
}

SEXP floor_pattern(SEXP name) {
  return Rf_ScalarInteger(floor_pattern_named(CHAR(STRING_ELT(name, 0))));
}

static bool reads(const struct pattern *pattern, int32_t root, int32_t reader, int32_t sender) {
  const int32_t only = pattern->from == ROOT ? root : (reader + 1) % size;
  return reader != sender && (!pattern->to_root || reader == root) &&
         (pattern->from == ALL || sender == only);
}

static void relax(void) {
  if (is_crowded) {
    sched_yield();
  }
}

/* Has the kernel map new memory in the quickest way for its size. */
static uint8_t *advised(uint8_t *start, int64_t bytes) {
  uint8_t *first = start + (-(uintptr_t)start & (PAGE - 1));
  const int64_t whole = (start + bytes - first) & -PAGE;
  unsigned char resident = 0;
  if (whole >= 1 << 17 && mincore(first + whole - PAGE, 1, &resident) == 0 && !resident) {
    madvise(first, (size_t)whole, whole >= 1 << 22 ? MADV_HUGEPAGE : MADV_POPULATE_WRITE);
  }
  return start;
}

struct incoming {
  struct channel *channel;
  uint8_t *out;
  int64_t left, chunk;
};

static bool has_room(const struct pattern *pattern, int32_t root, int64_t first_chunk) {
  const int64_t needed = channels[rank].written + 1 - DEPTH;
  for (int32_t reader = 0; reader < size && needed > first_chunk; reader++) {
    if (reads(pattern, root, reader, rank) && channels[rank].read_by[reader].chunks < needed) {
      return false;
    }
  }
  return true;
}

static bool receive_chunk(struct incoming *in) {
  if (in->left == 0 || in->channel->written <= in->chunk) {
    return false;
  }
  const int64_t part = least(in->left, CHUNK);
  memcpy(in->out, in->channel->chunks[in->chunk % DEPTH], (size_t)part);
  atomic_store_explicit(&in->channel->read_by[rank].chunks, ++in->chunk, memory_order_release);
  in->out += part;
  in->left -= part;
  return true;
}

SEXP floor_move(SEXP x, int32_t pattern_number, int32_t root, SEXP result) {
  static int64_t call;
  const struct pattern *pattern = &patterns[pattern_number];
  struct channel *own = &channels[rank];
  struct position position = {0};
  leaf_count = 0;
  int64_t bytes = pattern->from == ROOT && rank != root ? 0 : list_leaves(x);
  bytes =
      pattern->sent == WHOLE ? bytes : bytes / size * (pattern->sent == ONE_SHARE ? 1 : size - 1);
  const bool receives = !pattern->to_root || rank == root;
  const int64_t kept = pattern->keeps_own && receives ? bytes : 0;
  int64_t unsent = pattern->to_root && rank == root ? 0 : bytes;

  const int64_t first_chunk = own->written;
  struct arrival *arrival = &own->arrivals[++call % 2];
  read_leaves(&position, arrival->data, least(unsent, CHUNK));
  unsent -= least(unsent, CHUNK);
  arrival->bytes = bytes;
  arrival->first_chunk = first_chunk;
  atomic_store_explicit(&arrival->call, call, memory_order_release);

  int64_t total = kept;
  for (int32_t other = 0; other < size; other++) {
    arrival = &channels[other].arrivals[call % 2];
    while (other != rank && arrival->call != call) {
      relax();
    }
    total += reads(pattern, root, rank, other) ? arrival->bytes : 0;
  }
  result = (pattern->in_place && element_bytes(x) > 0) || total == 0 ? x : result;
  const bool is_new = result == NULL;
  result = is_new ? Rf_allocVector(RAWSXP, total) : result;
  uint8_t *out = total == 0 ? NULL : advised((uint8_t *)DATAPTR_RO(result), is_new ? total : 0);

  struct incoming incoming[MOST_RANKS];
  int32_t senders = 0;
  int64_t unreceived = 0;
  for (int32_t other = 0; other < size && total > 0; other++) {
    if (reads(pattern, root, rank, other)) {
      arrival = &channels[other].arrivals[call % 2];
      const int64_t first = least(arrival->bytes, CHUNK);
      memcpy(out, arrival->data, (size_t)first);
      incoming[senders++] = (struct incoming){&channels[other], out + first, arrival->bytes - first,
                                              arrival->first_chunk};
      unreceived += arrival->bytes > first;
      out += arrival->bytes;
    }
  }
  while (unsent > 0 || unreceived > 0) {
    bool moved = unsent > 0 && has_room(pattern, root, first_chunk);
    if (moved) {
      read_leaves(&position, own->chunks[own->written % DEPTH], least(unsent, CHUNK));
      atomic_store_explicit(&own->written, own->written + 1, memory_order_release);
      unsent -= least(unsent, CHUNK);
    }
    for (struct incoming *in = incoming; in < incoming + senders; in++) {
      if (receive_chunk(in)) {
        moved = true;
        unreceived -= in->left == 0;
      }
    }
    if (!moved) {
      relax();
    }
  }
  read_leaves(&(struct position){0}, out, kept);
  return result;
}

SEXP floor_call(SEXP x, SEXP pattern, SEXP root) {
  return floor_move(x, INTEGER(pattern)[0], Rf_asInteger(root), NULL);
}

SEXP floor_across_hosts(void) {
  floor_move(R_NilValue, 0, 0, NULL);
  if (rank == 0) {
    MPI_Barrier(leaders);
  }
  return floor_move(R_NilValue, 0, 0, NULL);
}
