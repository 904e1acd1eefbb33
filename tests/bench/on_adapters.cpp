// Linked beside on_rankmesh.cpp, this lets RANKMESH_TRANSPORT choose an adapter. Open MPI 5 brings its own UCX and
// OpenSSL, so it has a program to itself.
#if defined(RANKMESH_WITH_UCX)
#include <rankmesh/transport/tls.hpp>
#include <rankmesh/transport/ucx.hpp>
#else
#include <rankmesh/transport/mpi.hpp>
#endif
