// Dispatcher: sends many small values in batches, to a handler on whichever rank each is for.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

/// The loop over a batch knows the handler's type, so a value costs no indirect call.
template <class T, std::invocable<int, T> Handler>
class ValueHandler final : public BatchHandler {
 public:
  using Returned = std::invoke_result_t<Handler&, int, T>;
  static_assert(std::same_as<typename Awaited<Returned>::Type, std::remove_cvref_t<Returned>>,
                "rankmesh: a Dispatcher's handler is a plain function. It cannot be a coroutine, or await anything.");

  explicit ValueHandler(Handler handler) : handler_(std::move(handler)) {}

  void handle(int source, ConstBytes batch) override {
    if constexpr (Flat<T>) {
      if (batch.size() % sizeof(T) != 0) {
        throw_wrong_size(batch.size(), fingerprint<std::span<T>>);
      }
      for (const std::byte *next = batch.data(), *end = next + batch.size(); next != end; next += sizeof(T)) {
        T value;
        std::memcpy(writable_bytes_of(value).data(), next, sizeof(T));
        std::invoke(handler_, source, std::move(value));
      }
    } else {
      for (ByteReader in(batch); in.left() > 0;) {
        std::invoke(handler_, source, decode<T>(in));
      }
    }
  }

 private:
  Handler handler_;
};

inline asio::awaitable<void> flush_dispatch(Startable start, GroupPtr group, std::shared_ptr<Dispatch> dispatch) {
  group->calls.note("Dispatcher::flush", start.site);
  const OperationPtr flush = group->collectives->flush(*dispatch);
  co_await *flush;
}

inline asio::awaitable<void> finish_dispatch(Startable start, GroupPtr group, std::shared_ptr<Dispatch> dispatch) {
  group->calls.note("Dispatcher::finish", start.site);
  const OperationPtr call = group->collectives->finish(*dispatch);
  co_await *call;
}

}  // namespace detail

/// Each value that is posted to a rank is given to that rank's handler, as `handler(source, value)`.
///
/// Values move, and handlers run, only during `flush` and `finish`. A handler may post, but must not otherwise use the
/// communicator. It cannot be moved, since handlers refer to it.
template <class T>
class Dispatcher {
 public:
  /// Does not communicate. Every rank must make its dispatchers on `comm` in the same order.
  template <Transport Link, std::invocable<int, detail::Owned<T>> Handler>
  Dispatcher(const BasicCommunicator<Link>& comm, Handler handler, detail::Site site = detail::Site::current())
      : group_(detail::Access::group(comm)),
        dispatch_(group_->collectives->open_dispatch(
            group_, detail::fingerprint<T>,
            std::make_unique<detail::ValueHandler<detail::Owned<T>, Handler>>(std::move(handler)), site)) {}

  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  /// Warns if values have been posted since the last `finish`, and fails an operation that is under way.
  ~Dispatcher() {
    const detail::BackgroundPause pause(*group_->mesh);
    std::exchange(dispatch_, nullptr)->drop();
  }

  /// Queues a copy of `value` for `peer`, which may be this rank. It never waits.
  void post(int peer, const T& value, detail::Site site = detail::Site::current()) {
    if constexpr (detail::Flat<T>) {
      dispatch_->post(peer, detail::bytes_of(value), site);
    } else {
      encoded_.reset();
      detail::encode(encoded_, value);
      dispatch_->post(peer, encoded_.bytes(), site);
    }
  }

  /// Sends what has been posted and handles what has come, until this rank's queues are within their budget.
  asio::awaitable<void> flush(detail::Site site = detail::Site::current()) {
    return detail::flush_dispatch({site}, group_, dispatch_);
  }

  /// A collective. Ends once every value has been handled on every rank, also those that handlers have posted. What the
  /// program posts after it has begun belongs to the next round.
  asio::awaitable<void> finish(detail::Site site = detail::Site::current()) {
    return detail::finish_dispatch({site}, group_, dispatch_);
  }

 private:
  detail::GroupPtr group_;
  std::shared_ptr<detail::Dispatch> dispatch_;
  detail::ByteBuffer encoded_;
};

}  // namespace rankmesh
