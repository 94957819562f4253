/* Joins the ranks' pieces of some columns. A column is a vector, or an array that is joined along
 * its first or last dimension; its labels are its names along that dimension. */
#ifndef TUTTI_JOIN_H
#define TUTTI_JOIN_H

#include "bridge/frame/options.h"
#include "bridge/values/kind.h"
#include "bridge/values/unpack.h"

struct column {
  SEXP value, labels, dim;
  int32_t along;
  int64_t start, extent; /* of the piece, along the joined dimension */
  int64_t total;         /* the value's own extent */
  int64_t inner, outer;  /* elements before and after it in storage order */
  const struct kind *kind;
  bool is_in_frame, keeps_all;
  SEXP subject; /* the factor or frame that this is a note on, if it is one */
};

struct column column_of(SEXP value, arrangement by);

/* Whether the joined column has this attribute of a piece. Names and dimensions are made anew. */
bool column_keeps(const struct column *column, SEXP name);

/* Where `extent` rows that start at `start` lie in a column that has `total`. */
struct placement column_rows(const struct column *column, int64_t start, int64_t extent,
                             int64_t total);

struct joining {
  const struct column *like; /* conforms to every piece */
  int64_t count;
  SEXP mapping; /* in which to lay the numeric columns; or a null pointer */
};

/* About how much memory this rank's piece takes. */
int64_t join_bytes(const struct joining *joining);

void join_pack(const struct joining *joining, struct packer *packer);

/* Joins what join_pack() made on each rank. Rank `own`'s piece, if any, is `joining` itself. Gives
 * a list of the columns, or the only one, or NULL. */
SEXP join_messages(struct arena *arena, const struct joining *joining, struct message *messages,
                   int32_t count, int32_t own);

/* The same for pieces that are all in this process. */
SEXP join_locally(struct arena *arena, const struct joining *joinings, int64_t count);

#endif
