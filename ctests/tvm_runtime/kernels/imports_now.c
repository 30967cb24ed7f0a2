#include "imports.c"
