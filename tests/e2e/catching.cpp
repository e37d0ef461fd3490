// The same workflow in a program that has the C++ library from its start.
#include "catching_plugin.cpp" // NOLINT(bugprone-suspicious-include)

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, pawl_setup);
}
