#ifndef TUTTI_BRIDGE_HASH_H
#define TUTTI_BRIDGE_HASH_H

#include "bridge/values.h"

/* By meaning, so that encodings, ALTREP and source references make no difference. */
uint64_t hash_value(uint64_t hash, SEXP x);

#endif
