// The command's one way into the library's insides.
#pragma once

#include <rankmesh/launch/detail/launcher.hpp>

namespace rankmesh::cli {

using namespace detail::launching;

}  // namespace rankmesh::cli
