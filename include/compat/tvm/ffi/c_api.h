#include "../../../tenon/c_api.h"
