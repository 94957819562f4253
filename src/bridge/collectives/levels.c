#include "bridge/collectives/levels.h"

#include "bridge/values/hash.h"

struct piece_levels {
  SEXP levels;
  int64_t length;
  R_xlen_t owner;  /* the first piece that has these levels */
  R_xlen_t offset; /* of its levels among those of all owners; -1 if no piece needs them */
};

/* The levels that count, end to end. rbind() ignores a frame with no rows, unless all have none. */
static SEXP list_levels(struct piece_levels *pieces, R_xlen_t count, SEXP notes, bool skips_empty,
                        bool is_empty) {
  R_xlen_t total = 0;
  for (R_xlen_t i = 0; i < count; i++) {
    SEXP levels = VECTOR_ELT(notes, 2 * i);
    pieces[i] = (struct piece_levels){levels, (int64_t)REAL_ELT(VECTOR_ELT(notes, 2 * i + 1), 0),
                                      TYPEOF(levels) == INTSXP ? INTEGER_ELT(levels, 0) : i, -1};
    struct piece_levels *owner = &pieces[pieces[i].owner];
    if (owner->offset < 0 && (!skips_empty || pieces[i].length > 0 || (is_empty && total == 0))) {
      owner->offset = total;
      total += Rf_xlength(owner->levels);
    }
  }
  SEXP all = Rf_allocVector(STRSXP, total);
  for (const struct piece_levels *piece = pieces; piece < pieces + count; piece++) {
    for (R_xlen_t i = 0; piece->offset >= 0 && i < Rf_xlength(piece->levels); i++) {
      SET_STRING_ELT(all, piece->offset + i, STRING_ELT(piece->levels, i));
    }
  }
  return all;
}

/* Maps a piece's codes to the merged levels. Returns whether its own levels were exactly those. */
static bool recode(int *codes, int64_t length, const int *map, uint32_t count, R_xlen_t merged,
                   int missing) {
  bool is_prefix = true;
  for (uint32_t i = 0; i < count; i++) {
    is_prefix &= map[i] == (int)i + 1;
  }
  for (int64_t i = 0; (!is_prefix || missing != NA_INTEGER) && i < length; i++) {
    const uint32_t level = (uint32_t)codes[i] - 1;
    codes[i] = level < count ? map[level] : missing;
  }
  return count == 0 || (is_prefix && count == merged);
}

void merge_levels(struct arena *arena, SEXP factor, SEXP notes, bool is_in_frame) {
  const R_xlen_t count = XLENGTH(notes) / 2;
  struct piece_levels *pieces = arena_memory(arena, count * (int64_t)sizeof *pieces);
  SEXP all = PROTECT(list_levels(pieces, count, notes, is_in_frame, XLENGTH(factor) == 0));
  SEXP comparable = PROTECT(comparable_text(all));
  int *map = INTEGER(PROTECT(Rf_match(comparable, comparable, 0)));
  SEXP levels = PROTECT(Rf_allocVector(STRSXP, XLENGTH(all)));
  int merged = 0;
  int missing = NA_INTEGER; /* where NA is a level, base R gives it to every missing value */
  for (R_xlen_t i = 0; i < XLENGTH(all); i++) {
    if (map[i] == i + 1) {
      SET_STRING_ELT(levels, merged, STRING_ELT(all, i));
    }
    map[i] = map[i] == i + 1 ? ++merged : map[map[i] - 1];
    missing = STRING_ELT(all, i) == NA_STRING ? map[i] : missing;
  }
  bool were_equal = true;
  int *codes = INTEGER(factor);
  for (const struct piece_levels *piece = pieces; piece < pieces + count;
       codes += piece++->length) {
    const struct piece_levels *owner = &pieces[piece->owner];
    if (owner->offset >= 0) {
      were_equal &= recode(codes, piece->length, map + owner->offset,
                           (uint32_t)Rf_xlength(owner->levels), merged, missing);
    }
  }
  Rf_setAttrib(factor, R_LevelsSymbol, PROTECT(Rf_xlengthgets(levels, merged)));
  if (!were_equal) {
    Rf_setAttrib(factor, Rf_install("contrasts"), R_NilValue);
  }
  if (!were_equal && !is_in_frame && Rf_inherits(factor, "ordered")) {
    Rf_setAttrib(factor, R_ClassSymbol, PROTECT(Rf_mkString("factor")));
    UNPROTECT(1);
  }
  UNPROTECT(5);
}
