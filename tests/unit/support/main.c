// Stands alone, so that the linker leaves it out where libFuzzer brings its own.
#include "tests/unit/support/test.h"

int main(int argc, char **argv)
{
    return test_run_all(argc, argv);
}
