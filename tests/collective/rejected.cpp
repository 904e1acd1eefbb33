// Programs that must not compile. CMakeLists.txt selects each in turn and checks the message.
#if defined(BITS_OF_FLOATS)
#include <rankmesh/collective/operators.hpp>

const double mask = rankmesh::bit_or(1.0, 2.0);
#elif defined(MEAN_OF_TRUTHS)
#include <rankmesh/collective/detail/typed/folding.hpp>

rankmesh::detail::Kernel mean_of_truths(const rankmesh::detail::Collectives& collectives) {
  return rankmesh::detail::kernel_for<bool>(collectives, rankmesh::mean);
}
#endif
