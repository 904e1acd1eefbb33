// Programs that must not compile. CMakeLists.txt selects each in turn and checks the message.
#if defined(TEMPORARY_AGGREGATE) || defined(TEMPORARY_CLOSURE)
#include <string>

#include <rankmesh/util/detail/stored_argument.hpp>
#else
#include <memory>

#include <rankmesh/wire/detail/payload.hpp>
#endif

#if defined(SEND_POINTER)
struct Job {
  std::vector<const char*> names;
};
const rankmesh::detail::Payload payload{Job{}};
#elif defined(SEND_OPAQUE_CLASS)
const rankmesh::detail::Payload payload{std::make_shared<int>()};
#elif defined(RECEIVE_VIEW)
const auto view = rankmesh::detail::decode_payload<std::string_view>({});
#elif defined(RECEIVE_NAMED_RANGE)
struct Series : std::vector<double> {
  using vector::vector;
  std::string name;
};
rankmesh::detail::ValueSink<Series> sink;
#elif defined(SEND_DERIVED_AGGREGATE)
struct Series : std::vector<double> {
  std::string name;
};
const rankmesh::detail::Payload payload{Series{}};
#elif defined(RECEIVE_ARRAY_AND_BIT_FIELD)
struct Cell {
  double x[3];
  unsigned kind : 2;
};
const auto cell = rankmesh::detail::decode_payload<Cell>({});
#elif defined(TEMPORARY_AGGREGATE)
struct Job {
  std::string name;
};
using Parameter = rankmesh::detail::StoredArgument<Job>;
#elif defined(TEMPORARY_CLOSURE)
auto closure = [name = std::string()](int left, int right) { return left + right; };
using Parameter = rankmesh::detail::StoredArgument<decltype(closure)>;
#endif
