#ifndef TUTTI_INTERFACE_H
#define TUTTI_INTERFACE_H

#include "bridge/values/compat.h"
#include "tutti.h"

const struct tutti_interface *interface_for(int version);

#endif
