#include "base/meter.h"

_Thread_local struct meter meter;
