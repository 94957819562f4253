#ifndef TUTTI_SHARED_H
#define TUTTI_SHARED_H

#include "bridge/values/compat.h"

#include <R_ext/Rdynload.h>

void shared_on_load(DllInfo *library);

#endif
