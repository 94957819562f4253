/* Joins the ranks' pieces of some columns. A column is a vector, or an array that is joined along
 * its first or last dimension; its labels are its names along that dimension. */
#ifndef TUTTI_JOIN_H
#define TUTTI_JOIN_H

#include "bridge/options.h"
#include "bridge/unpack.h"

struct column {
  SEXP value, labels, dim;
  int32_t along;
  int64_t extent;       /* along the joined dimension */
  int64_t inner, outer; /* elements before and after it in storage order */
};

struct column column_of(SEXP value, arrangement by);

/* Where `extent` rows that start at `start` lie in a column that has `total`. */
struct placement column_rows(const struct column *column, int64_t start, int64_t extent,
                             int64_t total);

struct joining {
  const struct column *like; /* conforms to every piece */
  int64_t column_count;
  bool keep_attributes; /* beyond names, dim and dimnames */
  bool is_list;         /* the result is a list of the columns, and not the only one */
};

/* Unclassed vectors and arrays need no help from R, nor do vectors that are joined as stored. */
bool is_one_column(SEXP x, arrangement by);

/* Of such a value, or of NULL; and of the columns that R has taken another value apart into. */
struct joining joining_of_one(struct call *call, SEXP x, arrangement by);
struct joining joining_of_list(struct call *call, SEXP columns, arrangement by);

/* Equal hashes mean that pieces can be joined as they are. */
uint64_t join_hash(const struct joining *joining);
/* About how much memory this rank's piece takes. */
int64_t join_bytes(const struct joining *joining);

void join_pack(const struct joining *joining, struct packer *packer);

/* Joins what join_pack() made on each rank. Rank `own`'s piece, if any, is `joining` itself. */
SEXP join_parts(struct call *call, const struct joining *joining, struct part *parts, int32_t count,
                int32_t own);

#endif
