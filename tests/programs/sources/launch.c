// A plug-in that launches the kernel with a given symbol ten times.

#include "../safety/work.h"

void launch(const char* symbol) { gpu_work(symbol); }
