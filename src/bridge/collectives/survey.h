/* Where the ranks' shapes differ, one more round tells all of them every rank's shape. Those
 * shapes are the key to a prototype, if R has worked one out for them before. */
#ifndef TUTTI_SURVEY_H
#define TUTTI_SURVEY_H

#include "bridge/frame/call.h"

/* Hashes of a rank's piece. */
struct sketch {
  uint64_t shape;  /* of all that the prototype depends on; FOREIGN if only R can tell */
  uint64_t levels; /* which do not affect the prototype */
};

enum { FOREIGN = 0 };

struct survey {
  uint64_t key;         /* FOREIGN if any rank is */
  SEXP prototype;       /* R_NilValue unless this rank remembers it */
  int32_t *first_alike; /* for each rank, the lowest that has its shape */
  int32_t first_equal;  /* the lowest that has this rank's levels too */
  bool levels_differ;
};

/* What a prototype is for. Unless it `counts_ranks`, it depends only on the order in which shapes
 * first occur. */
struct topic {
  uint64_t hash;
  bool counts_ranks;
};

/* Collective. */
struct survey take_survey(struct call *call, struct sketch own, struct topic topic);

/* For a rank that does not remember the prototype. It joins the next round of those that do, and
 * says that shapes differ, so that all go on in R. */
status survey_decline(struct call *call, const struct survey *survey);

/* For agree_on_prototype(). */
SEXP survey_for_r(struct call *call, const struct survey *survey);

/* The same where every rank's piece is in this process, with any remembered prototype. */
typedef struct sketch sketcher(void *data, SEXP piece);
SEXP survey_pieces(struct call *call, SEXP pieces, sketcher *sketch, struct topic topic);

/* The elements of a list in the order of a prototype's names. */
SEXP align_elements(struct arena *arena, SEXP x, SEXP names);

#endif
