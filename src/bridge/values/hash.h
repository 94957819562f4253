/* Ranks take values with equal hashes to be the same, so a hash covers all that identical()
 * compares. Only environments, ALTREP and source references make no difference. */
#ifndef TUTTI_HASH_H
#define TUTTI_HASH_H

#include "bridge/values/values.h"

uint64_t hash_value(uint64_t hash, SEXP x);

/* Hashes the attributes that pass the filter, or all for NULL. Their order makes no difference. */
typedef bool attribute_filter(SEXP name, const void *context);
uint64_t hash_attributes(SEXP x, attribute_filter *counts, const void *context);

/* The strings in a form in which equal text has one address and sorts alike in any locale:
 * Latin-1 is translated, and unmarked bytes are taken as UTF-8. */
SEXP comparable_text(SEXP strings);

#endif
