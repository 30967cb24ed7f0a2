#include "../../../../tenon/env.h"
