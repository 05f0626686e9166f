// Scopes that end by a return, by an exception, and after main.

#include <scorep/SCOREP_User.h>

namespace {

struct Lifetime {
    Lifetime() { SCOREP_USER_REGION_BY_NAME_BEGIN("lifetime", SCOREP_USER_REGION_TYPE_COMMON) }
    ~Lifetime()
    {
        SCOREP_USER_REGION_BY_NAME_END("lifetime")
        SCOREP_USER_REGION("destructor", SCOREP_USER_REGION_TYPE_COMMON)
    }
} lifetime;

void descend(int levels)
{
    SCOREP_USER_REGION("descend", SCOREP_USER_REGION_TYPE_FUNCTION)
    if (levels == 1)
        throw levels;
    descend(levels - 1);
}

} // namespace

int main()
{
    SCOREP_USER_REGION("first", SCOREP_USER_REGION_TYPE_COMMON)
    SCOREP_USER_REGION("second", SCOREP_USER_REGION_TYPE_COMMON)
    try {
        descend(2);
    } catch (int) {
        SCOREP_USER_REGION("handler", SCOREP_USER_REGION_TYPE_COMMON)
        return 0;
    }
    return 1;
}
