#include "bridge/join.h"

#include "base/numbers.h"
#include "bridge/copy.h"
#include "bridge/entry.h"
#include "bridge/stored.h"

/* One rank's piece: columns in this process, or else a head to read them from. */
struct piece {
  const struct column *columns;
  struct unpacker unpacker;
  int64_t extent; /* of the column being joined */
  bool has_labels;
};

struct column column_of(SEXP value, arrangement by) {
  struct column column = {value, R_NilValue, R_NilValue, 0, XLENGTH(value), 1, 1};
  if (!ANY_ATTRIB(value)) {
    return column;
  }
  column.dim = Rf_getAttrib(value, R_DimSymbol);
  if (column.dim == R_NilValue) {
    column.labels = Rf_getAttrib(value, R_NamesSymbol);
    return column;
  }
  const int32_t rank = LENGTH(column.dim);
  column.along = by == BY_ROWS ? 0 : rank - 1;
  column.extent = INTEGER_ELT(column.dim, column.along);
  for (int32_t i = 0; i < rank; i++) {
    column.inner *= i < column.along ? INTEGER_ELT(column.dim, i) : 1;
    column.outer *= i > column.along ? INTEGER_ELT(column.dim, i) : 1;
  }
  SEXP dimnames = Rf_getAttrib(value, R_DimNamesSymbol);
  column.labels = dimnames == R_NilValue ? R_NilValue : VECTOR_ELT(dimnames, column.along);
  return column;
}

struct placement column_rows(const struct column *column, int64_t start, int64_t extent,
                             int64_t total) {
  return (struct placement){start * column->inner, extent * column->inner * column->outer,
                            extent * column->inner, total * column->inner};
}

bool is_one_column(SEXP x, arrangement by) {
  if (Rf_isObject(x)) {
    return by == BY_ROWS && is_stored(x) && has_only_joined_attributes(x);
  }
  const int32_t dimensions = ANY_ATTRIB(x) ? Rf_length(Rf_getAttrib(x, R_DimSymbol)) : 0;
  return x != R_NilValue && is_stored(x) && (dimensions > 1 || (dimensions == 0 && by == BY_ROWS));
}

struct joining joining_of_one(struct call *call, SEXP x, arrangement by) {
  if (x == R_NilValue) {
    return (struct joining){0};
  }
  struct column *column = call_memory(call, sizeof *column);
  *column = column_of(x, by);
  return (struct joining){column, 1, Rf_isObject(x), false};
}

struct joining joining_of_list(struct call *call, SEXP columns, arrangement by) {
  struct column *like = call_memory(call, XLENGTH(columns) * (int64_t)sizeof *like);
  for (R_xlen_t i = 0; i < XLENGTH(columns); i++) {
    like[i] = column_of(VECTOR_ELT(columns, i), by);
  }
  return (struct joining){like, XLENGTH(columns), true, true};
}

/* Summed, so that the order of attributes makes no difference. */
static SEXP hash_other_attribute(SEXP name, SEXP value, void *sum) {
  if (name != R_NamesSymbol && name != R_DimSymbol && name != R_DimNamesSymbol) {
    *(uint64_t *)sum += hash_value(hash_value(0, name), value);
  }
  return NULL;
}

static uint64_t hash_cross_section(uint64_t hash, const struct column *column) {
  SEXP dimnames = Rf_getAttrib(column->value, R_DimNamesSymbol);
  for (int32_t i = 0; i < LENGTH(column->dim); i++) {
    if (i != column->along) {
      hash = hash_word(hash, (uint64_t)INTEGER_ELT(column->dim, i));
      hash = hash_value(hash, dimnames == R_NilValue ? R_NilValue : VECTOR_ELT(dimnames, i));
    }
  }
  return hash_value(hash, Rf_getAttrib(dimnames, R_NamesSymbol));
}

uint64_t join_hash(const struct joining *joining) {
  uint64_t hash = 0;
  for (const struct column *column = joining->like; column < joining->like + joining->column_count;
       column++) {
    uint64_t others = 0;
    if (joining->keep_attributes) {
      R_mapAttrib(column->value, hash_other_attribute, &others);
    }
    hash = hash_word(hash + others, TYPEOF(column->value));
    hash = column->dim == R_NilValue ? hash : hash_cross_section(hash, column);
  }
  return hash;
}

int64_t join_bytes(const struct joining *joining) {
  int64_t elements = 0;
  for (int64_t i = 0; i < joining->column_count; i++) {
    elements += XLENGTH(joining->like[i].value);
  }
  return elements * (int64_t)sizeof(double);
}

/* Twice the extent, plus one if there are labels. */
static uint64_t extent_and_labels(const struct column *column) {
  return 2 * (uint64_t)column->extent + (column->labels != R_NilValue && column->extent > 0);
}

void join_pack(const struct joining *joining, struct packer *packer) {
  for (const struct column *column = joining->like; column < joining->like + joining->column_count;
       column++) {
    pack_number(packer, extent_and_labels(column));
    pack_elements(packer, column->value, whole_vector(XLENGTH(column->value)));
    if (column->labels != R_NilValue) {
      pack_elements(packer, column->labels, whole_vector(column->extent));
    }
  }
}

static void copy_elements(SEXP to, struct placement placement, SEXP from) {
  R_xlen_t next = 0;
  if (placement.count == 0) {
    return;
  }
  if (TYPEOF(to) == STRSXP) {
    const SEXP *strings = STRING_PTR_RO(from);
    EACH_INDEX (i, placement) {
      SET_STRING_ELT(to, i, strings[next++]);
    }
  } else if (TYPEOF(to) == VECSXP) {
    EACH_INDEX (i, placement) {
      SET_VECTOR_ELT(to, i, VECTOR_ELT(from, next++));
    }
  } else {
    const struct span span =
        placement_span(placement, writable_bytes(to), element_bytes(TYPEOF(to)));
    cursor_write(&(struct cursor){&span, 0}, DATAPTR_RO(from), span.bytes);
  }
}

static void fill(SEXP to, struct placement placement, struct piece *piece, int64_t index,
                 bool labels) {
  if (piece->columns == NULL) {
    unpack_elements(&piece->unpacker, to, placement);
    return;
  }
  SEXP from = labels ? piece->columns[index].labels : piece->columns[index].value;
  copy_elements(to, placement,
                TYPEOF(from) == VECSXP ? own_copy(piece->unpacker.call, from) : from);
}

static void set_array_shape(SEXP joined, const struct column *like, int64_t total, SEXP labels,
                            bool keep_attributes) {
  SEXP dim = PROTECT(Rf_allocVector(INTSXP, LENGTH(like->dim)));
  SEXP dimnames = PROTECT(Rf_allocVector(VECSXP, LENGTH(dim)));
  SEXP given = Rf_getAttrib(like->value, R_DimNamesSymbol);
  bool any_names = false;
  for (int32_t i = 0; i < LENGTH(dim); i++) {
    INTEGER(dim)[i] = i == like->along ? (int)total : INTEGER_ELT(like->dim, i);
    SEXP own = given == R_NilValue ? given : VECTOR_ELT(given, i);
    any_names |= SET_VECTOR_ELT(dimnames, i, i == like->along ? labels : own) != R_NilValue;
  }
  /* rbind() and cbind() drop the names of a matrix's dimnames. */
  if (keep_attributes || LENGTH(dim) > 2) {
    Rf_setAttrib(dimnames, R_NamesSymbol, Rf_getAttrib(given, R_NamesSymbol));
  }
  Rf_setAttrib(joined, R_DimSymbol, dim);
  Rf_setAttrib(joined, R_DimNamesSymbol, any_names ? dimnames : R_NilValue);
  UNPROTECT(2);
}

static SEXP join_column(const struct joining *joining, int64_t index, struct piece *pieces,
                        int64_t count) {
  const struct column *like = &joining->like[index];
  int64_t total = 0;
  bool any_labels = false;
  for (struct piece *piece = pieces; piece < pieces + count; piece++) {
    const uint64_t code = piece->columns != NULL ? extent_and_labels(&piece->columns[index])
                                                 : unpack_number(&piece->unpacker);
    piece->extent = (int64_t)(code / 2);
    piece->has_labels = code % 2 == 1;
    any_labels |= piece->has_labels;
    total += piece->extent;
  }
  if (like->dim != R_NilValue && total > INT32_MAX) {
    call_reject(NULL, "The joined array would have a dimension of %.0f, but R allows at most %d.",
                (double)total, INT32_MAX);
  }
  SEXP joined = PROTECT(new_vector(TYPEOF(like->value), total * like->inner * like->outer));
  SEXP labels = PROTECT(any_labels ? Rf_allocVector(STRSXP, total) : R_NilValue);
  int64_t start = 0;
  for (struct piece *piece = pieces; piece < pieces + count; start += piece++->extent) {
    fill(joined, column_rows(like, start, piece->extent, total), piece, index, false);
    if (piece->has_labels) {
      fill(labels, (struct placement){start, piece->extent, total, total}, piece, index, true);
    }
  }
  if (like->dim != R_NilValue) {
    set_array_shape(joined, like, total, labels, joining->keep_attributes);
  } else if (any_labels) {
    Rf_setAttrib(joined, R_NamesSymbol, labels);
  }
  if (joining->keep_attributes) {
    Rf_copyMostAttrib(like->value, joined);
  }
  UNPROTECT(2);
  return joined;
}

static SEXP join_columns(const struct joining *joining, struct piece *pieces, int64_t count) {
  if (!joining->is_list) {
    return joining->column_count == 0 ? R_NilValue : join_column(joining, 0, pieces, count);
  }
  SEXP joined = PROTECT(Rf_allocVector(VECSXP, joining->column_count));
  for (int64_t i = 0; i < joining->column_count; i++) {
    SET_VECTOR_ELT(joined, i, join_column(joining, i, pieces, count));
  }
  UNPROTECT(1);
  return joined;
}

SEXP join_parts(struct call *call, const struct joining *joining, struct part *parts, int32_t count,
                int32_t own) {
  struct piece *pieces = call_memory(call, count * (int64_t)sizeof *pieces);
  for (int32_t rank = 0; rank < count; rank++) {
    pieces[rank].columns = joining->like;
    pieces[rank].unpacker.call = call;
    if (rank != own) {
      pieces[rank].columns = NULL;
      pieces[rank].unpacker = unpacker_begin(call, &parts[rank]);
    }
  }
  SEXP joined = join_columns(joining, pieces, count);
  for (int32_t rank = 0; rank < count; rank++) {
    if (rank != own) {
      unpacker_end(&pieces[rank].unpacker);
    }
  }
  return joined;
}

/* Joins pieces that are all in this process: a list of conforming lists of columns. */
SEXP r_join_locally(SEXP column_lists, SEXP combine) {
  struct arena arena;
  struct call call;
  call_begin_locally(&call, &arena);
  const arrangement by = call_arrangement(&call, "combine", combine);
  const struct joining first = joining_of_list(&call, VECTOR_ELT(column_lists, 0), by);
  struct piece *pieces = call_memory(&call, XLENGTH(column_lists) * (int64_t)sizeof *pieces);
  for (R_xlen_t i = 0; i < XLENGTH(column_lists); i++) {
    const struct joining own = joining_of_list(&call, VECTOR_ELT(column_lists, i), by);
    if (own.column_count != first.column_count || join_hash(&own) != join_hash(&first)) {
      check_status(NULL, STATUS_SHAPES_DIFFER);
    }
    pieces[i].columns = own.like;
    pieces[i].unpacker.call = &call;
  }
  return call_end_locally(&call, join_columns(&first, pieces, XLENGTH(column_lists)));
}
