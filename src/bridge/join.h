/* Joins the ranks' pieces of some columns. A column is a vector, or an array that is joined along
 * its first or last dimension; its labels are its names along that dimension. */
#ifndef TUTTI_JOIN_H
#define TUTTI_JOIN_H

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

/* One rank's piece: columns in this process, or else a head to read them from. */
struct piece {
  const struct column *columns;
  struct unpacker unpacker;
  int64_t extent; /* of the column being joined */
  bool has_labels;
};

struct joining {
  const struct column *like; /* conforms to every piece */
  int64_t column_count;
  bool keep_attributes; /* beyond names, dim and dimnames */
};

/* Equal hashes mean that pieces can be joined as they are. */
uint64_t join_hash(const struct joining *joining);
void join_pack(const struct joining *joining, struct packer *packer);

/* Joins one column. Call it for each in turn. */
SEXP join_column(const struct joining *joining, int64_t index, struct piece *pieces, int64_t count);

#endif
