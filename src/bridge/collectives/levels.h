#ifndef TUTTI_LEVELS_H
#define TUTTI_LEVELS_H

#include "bridge/values/arena.h"

/* Gives a joined factor the levels of all its pieces, and recodes it, as c() does, or in a frame
 * rbind(). `notes` has two elements for each piece: its levels, or the number of an earlier piece
 * that has the same; and its length. */
void merge_levels(struct arena *arena, SEXP factor, SEXP notes, bool is_in_frame);

#endif
