#include "bridge/collectives/join.h"

#include "base/numbers.h"
#include "bridge/values/copy.h"
#include "bridge/values/view.h"

/* One rank's piece: columns in this process, or else a head to read them from. */
struct piece {
  const struct column *columns;
  struct unpacker unpacker;
  int64_t extent; /* of the column being joined */
  bool has_labels;
};

struct column column_of(SEXP value, arrangement by) {
  struct column column = {value,          R_NilValue,     R_NilValue, 0,         0,
                          XLENGTH(value), XLENGTH(value), 1,          .outer = 1};
  if (!ANY_ATTRIB(value)) {
    return column;
  }
  column.dim = Rf_getAttrib(value, R_DimSymbol);
  if (column.dim == R_NilValue) {
    column.labels = Rf_getAttrib(value, R_NamesSymbol);
    return column;
  }
  const int32_t dimensions = LENGTH(column.dim);
  column.along = by == BY_ROWS ? 0 : dimensions - 1;
  column.extent = column.total = INTEGER_ELT(column.dim, column.along);
  for (int32_t i = 0; i < dimensions; i++) {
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

bool column_keeps(const struct column *column, SEXP name) {
  const char *of_kind = column->kind->attribute;
  return name != R_NamesSymbol && name != R_DimSymbol && name != R_DimNamesSymbol &&
         (column->keeps_all || name == R_ClassSymbol ||
          (of_kind != NULL && strcmp(CHAR(PRINTNAME(name)), of_kind) == 0));
}

int64_t join_bytes(const struct joining *joining) {
  int64_t elements = 0;
  for (int64_t i = 0; i < joining->count; i++) {
    elements += XLENGTH(joining->like[i].value);
  }
  return elements * (int64_t)sizeof(double);
}

/* Twice the extent, plus one if there are labels. */
static uint64_t extent_and_labels(const struct column *column) {
  return 2 * (uint64_t)column->extent + (column->labels != R_NilValue && column->extent > 0);
}

static struct placement source_of(const struct column *column, bool labels) {
  return labels ? (struct placement){column->start, column->extent, column->extent, column->extent}
                : column_rows(column, column->start, column->extent, column->total);
}

void join_pack(const struct joining *joining, struct packer *packer) {
  for (const struct column *column = joining->like; column < joining->like + joining->count;
       column++) {
    pack_number(packer, extent_and_labels(column));
    pack_elements(packer, column->value, source_of(column, false));
    if (column->labels != R_NilValue) {
      pack_elements(packer, column->labels, source_of(column, true));
    }
  }
}

/* The two placements have segments of one length. */
static void copy_elements(SEXP to, struct placement placement, SEXP from, struct placement source) {
  const int64_t size = element_bytes(TYPEOF(to));
  if (placement.count > 0 && size > 0) {
    const struct span in = placement_span(source, DATAPTR_RO(from), size);
    const struct span out = placement_span(placement, writable_bytes(to), size);
    cursor_copy(&(struct cursor){&out, 0}, &(struct cursor){&in, 0}, out.bytes);
    return;
  }
  const SEXP *strings = TYPEOF(to) == STRSXP && placement.count > 0 ? STRING_PTR_RO(from) : NULL;
  for (int64_t segment = 0; segment * placement.segment < placement.count; segment++) {
    const int64_t out = placement.first + segment * placement.stride;
    const int64_t in = source.first + segment * source.stride;
    for (int64_t i = 0; i < placement.segment; i++) {
      if (strings != NULL) {
        prefetch_string(strings + in, i, placement.segment);
        SET_STRING_ELT(to, out + i, strings[in + i]);
      } else {
        SET_VECTOR_ELT(to, out + i, VECTOR_ELT(from, in + i));
      }
    }
  }
}

static void fill(SEXP to, struct placement placement, struct piece *piece, int64_t index,
                 bool labels) {
  if (piece->columns == NULL) {
    unpack_elements(&piece->unpacker, to, placement);
    return;
  }
  SEXP from = labels ? piece->columns[index].labels : piece->columns[index].value;
  const bool may_change = TYPEOF(from) == VECSXP && piece->columns[index].subject == NULL;
  copy_elements(to, placement, may_change ? own_copy(piece->unpacker.arena, from) : from,
                source_of(&piece->columns[index], labels));
}

static void set_array_shape(SEXP joined, const struct column *like, int64_t total, SEXP labels) {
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
  if (like->keeps_all || LENGTH(dim) > 2) {
    Rf_setAttrib(dimnames, R_NamesSymbol, Rf_getAttrib(given, R_NamesSymbol));
  }
  Rf_setAttrib(joined, R_DimSymbol, dim);
  Rf_setAttrib(joined, R_DimNamesSymbol, any_names ? dimnames : R_NilValue);
  UNPROTECT(2);
}

struct attribute_copy {
  const struct column *like;
  SEXP joined;
};

static SEXP copy_kept_attribute(SEXP name, SEXP value, void *data) {
  const struct attribute_copy *copying = data;
  if (column_keeps(copying->like, name)) {
    Rf_setAttrib(copying->joined, name, value);
  }
  return NULL;
}

static SEXP new_column(SEXP mapping, SEXPTYPE type, int64_t length) {
  return mapping != NULL && length * element_bytes(type) > 0 ? next_view(mapping, type, length)
                                                             : new_vector(type, length);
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
    stop_bad_argument("The joined array would have a dimension of %.0f, but R allows at most %d.",
                      (double)total, INT32_MAX);
  }
  SEXP joined =
      PROTECT(new_column(joining->mapping, TYPEOF(like->value), total * like->inner * like->outer));
  SEXP labels = PROTECT(any_labels ? Rf_allocVector(STRSXP, total) : R_NilValue);
  int64_t start = 0;
  for (struct piece *piece = pieces; piece < pieces + count; start += piece++->extent) {
    fill(joined, column_rows(like, start, piece->extent, total), piece, index, false);
    if (piece->has_labels) {
      fill(labels, (struct placement){start, piece->extent, piece->extent, piece->extent}, piece,
           index, true);
    }
  }
  if (like->dim != R_NilValue) {
    set_array_shape(joined, like, total, labels);
  } else if (any_labels) {
    Rf_setAttrib(joined, R_NamesSymbol, labels);
  }
  if (like->keeps_all) {
    Rf_copyMostAttrib(like->value, joined);
  } else if (Rf_isObject(like->value)) {
    R_mapAttrib(like->value, copy_kept_attribute, &(struct attribute_copy){like, joined});
  }
  UNPROTECT(2);
  return joined;
}

static SEXP join_columns(const struct joining *joining, struct piece *pieces, int64_t count) {
  if (joining->like == NULL) {
    return R_NilValue;
  }
  if (joining->count == 1 && joining->like->subject == NULL) {
    return join_column(joining, 0, pieces, count);
  }
  SEXP joined = PROTECT(Rf_allocVector(VECSXP, joining->count));
  for (int64_t i = 0; i < joining->count; i++) {
    SET_VECTOR_ELT(joined, i, join_column(joining, i, pieces, count));
  }
  UNPROTECT(1);
  return joined;
}

SEXP join_messages(struct arena *arena, const struct joining *joining, struct message *messages,
                   int32_t count, int32_t own) {
  struct piece *pieces = arena_memory(arena, count * (int64_t)sizeof *pieces);
  for (int32_t rank = 0; rank < count; rank++) {
    pieces[rank] = rank == own ? (struct piece){joining->like, .unpacker.arena = arena}
                               : (struct piece){.unpacker = unpacker_begin(arena, &messages[rank])};
  }
  SEXP joined = join_columns(joining, pieces, count);
  for (int32_t rank = 0; rank < count; rank++) {
    if (rank != own) {
      unpacker_end(&pieces[rank].unpacker);
    }
  }
  return joined;
}

SEXP join_locally(struct arena *arena, const struct joining *joinings, int64_t count) {
  struct piece *pieces = arena_memory(arena, count * (int64_t)sizeof *pieces);
  for (int64_t i = 0; i < count; i++) {
    pieces[i] = (struct piece){joinings[i].like, .unpacker.arena = arena};
  }
  return join_columns(joinings, pieces, count);
}
