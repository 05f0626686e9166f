/* The variables that each source file passes to SCOREP_User_RegionBegin and its like. Score-P
 * remembers the file's name in them; zescore leaves them alone. */

#ifndef SCOREP_USER_VARIABLES_H
#define SCOREP_USER_VARIABLES_H

#include <scorep/SCOREP_User_Types.h>

#ifdef __GNUC__
#define ZESCORE_MAYBE_UNUSED __attribute__((unused))
#else
#define ZESCORE_MAYBE_UNUSED
#endif

static const char* SCOREP_User_LastFileName ZESCORE_MAYBE_UNUSED;
static SCOREP_SourceFileHandle SCOREP_User_LastFileHandle ZESCORE_MAYBE_UNUSED;

#endif
