#include "../../tenon/dlpack.h"
