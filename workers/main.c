/* The `pawl` program: the command line with no workflows of its own. */
#include <pawl/pawl.h>

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, NULL);
}
