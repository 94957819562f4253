/* Ranks whose values have equal hashes may each use their own, so a hash covers all that
 * identical() sees in any locale. Environments, ALTREP and source references make no difference. */
#ifndef TUTTI_HASH_H
#define TUTTI_HASH_H

#include "bridge/values/values.h"

uint64_t hash_value(uint64_t hash, SEXP x);

/* Of the attributes that count, in any order. Without `counts` all do. */
typedef bool attribute_filter(SEXP name, const void *context);
uint64_t hash_attributes(SEXP x, attribute_filter *counts, const void *context);

/* Strings that have one address and one order wherever they mean the same, in any locale: Latin-1
 * is translated, and unmarked bytes are taken as UTF-8. */
SEXP comparable_text(SEXP strings);

#endif
