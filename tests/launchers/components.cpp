// Linked beside probe.cpp, this gives it the optional ways to find its peers and to reach them.
#include <rankmesh/launch/pmix.hpp>
#include <rankmesh/transport/tls.hpp>
