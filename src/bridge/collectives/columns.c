#include "bridge/collectives/columns.h"

#include "base/numbers.h"
#include "bridge/collectives/levels.h"

static bool is_joined_attribute(SEXP name, const void *column) {
  return column_keeps(column, name) &&
         (name != R_LevelsSymbol || ((const struct column *)column)->kind->joined != AS_FACTOR);
}

static uint64_t hash_column(const struct column *column) {
  uint64_t hash =
      hash_word(hash_attributes(column->value, is_joined_attribute, column), TYPEOF(column->value));
  if (column->dim == R_NilValue) {
    return hash;
  }
  SEXP dimnames = Rf_getAttrib(column->value, R_DimNamesSymbol);
  for (int32_t i = 0; i < LENGTH(column->dim); i++) {
    if (i != column->along) {
      hash = hash_word(hash, (uint64_t)INTEGER_ELT(column->dim, i));
      hash = hash_value(hash, dimnames == R_NilValue ? R_NilValue : VECTOR_ELT(dimnames, i));
    }
  }
  return hash_value(hash, Rf_getAttrib(dimnames, R_NamesSymbol));
}

static struct column describe(const struct dissection *dissection, SEXP x, const struct kind *kind,
                              bool is_in_frame) {
  struct column column = column_of(x, dissection->by);
  column.kind = kind;
  column.is_in_frame = is_in_frame;
  column.keeps_all = is_in_frame || !is_exactly(x, kind);
  return column;
}

static void add(struct dissection *dissection, struct column column) {
  *(struct column *)growing_extend(dissection->arena, &dissection->columns, sizeof column) = column;
}

/* Adds a note: a list of two values about the factor or frame before it, which is joined as a
 * column of its own. */
static void add_note(struct dissection *dissection, struct column subject, SEXP first,
                     int64_t rows) {
  PROTECT(first);
  SEXP note = arena_keep(dissection->arena, Rf_allocVector(VECSXP, 2));
  SET_VECTOR_ELT(note, 0, first);
  SET_VECTOR_ELT(note, 1, Rf_ScalarReal((double)rows));
  UNPROTECT(1);
  struct column column = column_of(note, BY_ROWS);
  column.kind = subject.kind;
  column.is_in_frame = subject.is_in_frame;
  column.subject = subject.value;
  add(dissection, column);
}

static struct column cast(struct dissection *dissection, SEXP x, struct column like) {
  struct arena *arena = dissection->arena;
  const bool are_bare = !Rf_isObject(x) && !Rf_isObject(like.value);
  if (are_bare && element_bytes(TYPEOF(x)) > 0 && TYPEOF(x) < TYPEOF(like.value) &&
      TYPEOF(like.value) <= STRSXP) {
    x = arena_keep(arena, Rf_coerceVector(x, TYPEOF(like.value)));
  }
  if (Rf_isVector(x)) {
    const struct column own = describe(dissection, x, like.kind, like.is_in_frame);
    if (hash_column(&own) == hash_column(&like)) {
      return own;
    }
  }
  if (x == R_NilValue || (Rf_isVector(x) && XLENGTH(x) == 0 && !ANY_ATTRIB(x))) {
    return like;
  }
  dissection->levels_from = NO_RANK;
  x = CALL_R("cast_piece", x, like.value, Rf_ScalarLogical(dissection->by == BY_COLUMNS));
  return describe(dissection, arena_keep(arena, x), like.kind, like.is_in_frame);
}

static void add_vector(struct dissection *dissection, SEXP x, struct column like) {
  const struct column column = x == like.value ? like : cast(dissection, x, like);
  add(dissection, column);
  dissection->shape = hash_word(dissection->shape, hash_column(&column));
  dissection->gaps = hash_word(dissection->gaps, column.extent == 0 ? 2 : is_blank(column.value));
  if (column.kind->joined != AS_FACTOR) {
    return;
  }
  SEXP levels = Rf_getAttrib(column.value, R_LevelsSymbol);
  if (!dissection->levels_travel) {
    dissection->levels = hash_value(dissection->levels, levels);
  } else {
    add_note(dissection, column,
             dissection->levels_from == NO_RANK ? levels
                                                : Rf_ScalarInteger(dissection->levels_from),
             XLENGTH(column.value));
  }
}

static void add_value(struct dissection *dissection, SEXP x, SEXP like, int32_t depth);

static bool is_frame_attribute(SEXP name, const void *unused) {
  (void)unused;
  return name != R_RowNamesSymbol && !is_table_index(name);
}

static void add_frame(struct dissection *dissection, SEXP x, struct column like, int32_t depth) {
  SEXP columns = x == like.value ? x
                                 : align_elements(dissection->arena, x,
                                                  Rf_getAttrib(like.value, R_NamesSymbol));
  int64_t rows = 0;
  SEXP row_names = given_row_names(x, &rows);
  if (columns == R_NilValue || XLENGTH(columns) != XLENGTH(like.value)) {
    raise_status(rows > 0 ? STATUS_SHAPES_DIFFER : STATUS_OK, NULL);
    columns = like.value;
  }
  dissection->shape =
      hash_word(dissection->shape, hash_attributes(like.value, is_frame_attribute, NULL));
  for (R_xlen_t i = 0; i < XLENGTH(like.value); i++) {
    add_value(dissection, VECTOR_ELT(columns, i), VECTOR_ELT(like.value, i), depth + 1);
  }
  dissection->gaps = hash_word(dissection->gaps, rows == 0);
  /* Only base R's frames have row names. */
  add_note(dissection, like, like.kind->package == NULL ? row_names : R_NilValue, rows);
}

static void add_value(struct dissection *dissection, SEXP x, SEXP like, int32_t depth) {
  check_depth(depth, MOST_REDUCED_DEPTH);
  /* A symbol in the prototype marks a column that R joins. An empty one takes its place. */
  if (TYPEOF(like) == SYMSXP && dissection->has_prototype) {
    x = like = arena_keep(dissection->arena, Rf_allocVector(LGLSXP, 0));
  }
  const struct kind *kind = kind_of(like, TO_JOIN);
  if (kind == NULL || (dissection->by == BY_COLUMNS && Rf_isObject(like))) {
    dissection->is_foreign = true;
    return;
  }
  const int32_t dimensions = ANY_ATTRIB(like) ? Rf_length(Rf_getAttrib(like, R_DimSymbol)) : 0;
  if (kind->joined == AS_BARE || dimensions == 1 ||
      (dimensions == 0 && dissection->by != BY_ROWS)) {
    SEXP normal = CALL_R("normal_piece", like, Rf_ScalarLogical(dissection->by == BY_COLUMNS));
    add_value(dissection, arena_keep(dissection->arena, normal), normal, depth);
  } else if (kind->joined == AS_FRAME) {
    add_frame(dissection, x, describe(dissection, like, kind, depth > 0), depth);
  } else {
    add_vector(dissection, x, describe(dissection, like, kind, depth > 0));
  }
}

void take_apart(struct dissection *dissection, SEXP x, SEXP prototype) {
  dissection->has_prototype = prototype != NULL;
  prototype = prototype == NULL ? x : prototype;
  if (prototype != R_NilValue) {
    add_value(dissection, x, prototype, 0);
  }
}

static void set_row_names(SEXP frame, SEXP notes) {
  double rows = 0;
  bool are_given = false;
  for (R_xlen_t i = 0; i < XLENGTH(notes); i += 2) {
    are_given |= VECTOR_ELT(notes, i) != R_NilValue;
    rows += REAL_ELT(VECTOR_ELT(notes, i + 1), 0);
  }
  if (rows > INT32_MAX) {
    stop_bad_argument("The joined data frame would have %.0f rows, but R allows at most %d.", rows,
                      INT32_MAX);
  }
  SEXP names = PROTECT(are_given ? CALL_R("join_row_names", notes)
                                 : Rf_allocVector(INTSXP, rows > 0 ? 2 : 0));
  if (!are_given && rows > 0) {
    INTEGER(names)[0] = NA_INTEGER;
    INTEGER(names)[1] = -(int)rows;
  }
  Rf_setAttrib(frame, R_RowNamesSymbol, names);
  UNPROTECT(1);
}

/* The columns are in postfix order, so the front of `joined` serves as a stack. */
SEXP put_together(const struct dissection *dissection, SEXP joined) {
  const struct joining joining = joining_of(dissection);
  if (joined == R_NilValue || (joining.count == 1 && joining.like->subject == NULL)) {
    return joined;
  }
  PROTECT(joined);
  R_xlen_t top = 0;
  for (R_xlen_t i = 0; i < joining.count; i++) {
    const struct column *column = &joining.like[i];
    SEXP value = PROTECT(take_element(joined, i));
    if (column->subject == NULL) {
      SET_VECTOR_ELT(joined, top++, value);
    } else if (column->kind->joined == AS_FACTOR) {
      merge_levels(dissection->arena, VECTOR_ELT(joined, top - 1), value, column->is_in_frame);
    } else {
      SEXP frame = PROTECT(Rf_allocVector(VECSXP, XLENGTH(column->subject)));
      for (R_xlen_t place = XLENGTH(frame); place > 0;) {
        SET_VECTOR_ELT(frame, --place, take_element(joined, --top));
      }
      SHALLOW_DUPLICATE_ATTRIB(frame, column->subject);
      set_row_names(frame, value);
      SET_VECTOR_ELT(joined, top++, renew_table(frame));
      UNPROTECT(1);
    }
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return take_element(joined, 0);
}
