/* This rank's answer to a roll call. */
#ifndef TUTTI_WHEREABOUTS_H
#define TUTTI_WHEREABOUTS_H

#include <stdbool.h>

#include "base/scratch.h"

status whereabouts_describe(bool is_settling, struct scratch *needs, struct scratch *positions);

#endif
