// A value as the body of one message. Flat values and sequences of them go straight from and to the caller's memory.
//
// A sequence that is the whole message has no length in front, since the frame gives its size.
#pragma once

#include <sys/sysinfo.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/containers/resize_for_overwrite.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>
#include <rankmesh/wire/detail/strided_view.hpp>
#include <rankmesh/wire/detail/text_arrays.hpp>

namespace rankmesh::detail {

template <class T>
std::uint64_t count_of(const T& value) {
  if constexpr (Sequence<T>) {
    return static_cast<std::uint64_t>(std::ranges::distance(value));
  } else {
    return 1;
  }
}

/// The bytes of a value. It may borrow the value, which must then outlive it.
class Payload {
 public:
  Payload() = default;

  template <class T>
  explicit Payload(const T& value) {
    assign(value);
  }

  /// For a receiver that gets an `Owned<T>`.
  template <class T>
  void assign(const T& value) {
    if constexpr (CharacterArray<T> && Text<Owned<T>>) {
      assign(text_in(value));
    } else {
      type_ = fingerprint<T>;
      count_ = count_of(value);
      if constexpr (FlatSequence<T>) {
        bytes_ = std::as_bytes(std::span(value));
      } else if constexpr (Flat<T> || std::is_same_v<T, bool>) {
        bytes_ = bytes_of(value);
      } else if constexpr (FlatView<T>) {
        keep_copy_of(ViewLayout(value).body());
      } else {
        storage_.reset();
        if constexpr (Sequence<T>) {
          encode_elements(storage_, value);
        } else {
          encode(storage_, value);
        }
        bytes_ = storage_.bytes();
      }
    }
  }

  /// For a receiver that chooses its type, and so whether an array of characters ends at its NUL. `T` keeps its const.
  template <class T>
  void assign_message(T& value) {
    if constexpr (CharacterArray<T>) {
      if (!is_like_literal(value)) {
        assign(std::span(value));
        type_ = as_character_array(type_);
        return;
      }
    }
    assign(value);
  }

  /// Leaves a view's elements where they are, so the result has only a `body`. It borrows `places` too.
  template <FlatView View, std::size_t N>
  void assign_in_place(const View& view, const ViewLayout<N>& places) noexcept {
    type_ = fingerprint<View>;
    count_ = view.size();
    layout_ = places.scattered();
    bytes_ = layout_ != nullptr ? Bytes() : places.run();
  }

  /// Takes a copy if the bytes are borrowed and may overlap `target`, which is about to be overwritten.
  void detach_from(const Body& target) {
    if (storage_.size() == 0 && may_overlap(body(), target)) {
      keep_copy_of(body());
    }
  }

  /// Frees the bytes, if it owns them.
  void clear() noexcept {
    bytes_ = {};
    storage_.trim(0);
  }

  ConstBytes bytes() const noexcept { return bytes_; }
  Body body() const noexcept { return layout_ != nullptr ? Body(*layout_) : Body(bytes_); }
  std::uint64_t type() const noexcept { return type_; }
  /// The number of elements in a sequence; otherwise 1.
  std::uint64_t count() const noexcept { return count_; }

 private:
  void keep_copy_of(const Body& body) {
    body.copy_to(storage_.reset(body.size()));
    bytes_ = storage_.bytes();
    layout_ = nullptr;
  }

  ConstBytes bytes_;
  const Layout* layout_ = nullptr;
  std::uint64_t type_ = 0;
  std::uint64_t count_ = 0;
  ByteBuffer storage_;
};

/// Decodes bytes that hold one encoded value and nothing else.
template <class T>
T decode_whole(ConstBytes bytes) {
  ByteReader in(bytes);
  T value = decode<T>(in);
  in.expect_end();
  return value;
}

/// Decodes the whole body of a message.
template <class T>
T decode_payload(ConstBytes bytes) {
  ByteReader in(bytes);
  if constexpr (shape_of<T> == Shape::sequence) {
    return decode_elements<T>(in, [&] { return in.left() > 0; });
  } else if constexpr (shape_of<T> == Shape::array && has_no_parts<T>) {
    in.expect_end();
    return T{};
  } else {
    T value = decode<T>(in);
    in.expect_end();
    return value;
  }
}

/// Says where an incoming body goes, once its size is known. This is all that the engine sees of a payload's type.
class Sink {
 public:
  /// Gives exactly `size` bytes to fill, or none if there is a `layout`, or throws an `Error`.
  virtual Bytes prepare(std::size_t size) = 0;

  /// The body that comes is a whole built-in array of characters.
  virtual void expect_character_array() noexcept {}

  /// `bytes` may be where they belong already.
  void fill(ConstBytes bytes) {
    if (std::byte* target = prepare(bytes.size()).data(); target != bytes.data()) {
      copy_few_bytes(target, bytes);
    }
  }

  /// Where the body goes if that is scattered. Only the sink of a single message may have one.
  const Layout* layout = nullptr;

 protected:
  ~Sink() = default;
};

[[noreturn]] inline void throw_wrong_size(std::size_t size, std::uint64_t type) {
  throw Error(Errc::protocol, concat(size, " bytes are not the expected ", describe_type(type)));
}

/// Gives `size`, which a peer has only claimed, unless this host could never hold that much.
inline std::size_t affordable(std::size_t size) {
  constexpr std::size_t surely = 256 * mebibyte;
  if (struct sysinfo host{}; size > surely && ::sysinfo(&host) == 0) {
    if (const std::size_t memory = (host.totalram + host.totalswap) * host.mem_unit; size > memory) {
      throw Error(Errc::truncated, concat("the message claims ", size, " bytes, and this host has ", memory));
    }
  }
  return size;
}

/// Takes a body of any size as it is.
class BufferSink final : public Sink {
 public:
  Bytes prepare(std::size_t size) override { return buffer.reset(affordable(size)); }

  ByteBuffer buffer;
};

/// Takes a body whose size is known beforehand.
class ExactSink final : public Sink {
 public:
  Bytes prepare(std::size_t size) override {
    if (size != target.size()) {
      throw Error(Errc::mismatch, concat(size, " bytes came where ", target.size(), " were expected"));
    }
    return target;
  }

  Bytes target;
};

/// A type whose memory can take a body directly.
template <class T>
concept ReceivedInPlace = Flat<T> || (FlatSequence<T> && Resizable<T>);

/// Sizes `value` for a body of `size` bytes, and gives its memory.
template <ReceivedInPlace T>
Bytes prepare_in_place(T& value, std::size_t size) {
  if constexpr (Flat<T>) {
    if (size != sizeof(T)) {
      throw_wrong_size(size, fingerprint<T>);
    }
    return writable_bytes_of(value);
  } else {
    check_rebuildable<T>();
    if (size % sizeof(ElementOf<T>) != 0) {
      throw_wrong_size(size, fingerprint<T>);
    }
    resize_for_overwrite(value, affordable(size) / sizeof(ElementOf<T>));
    return std::as_writable_bytes(std::span(value));
  }
}

template <class T>
concept String = ReceivedInPlace<T> && Character<typename T::traits_type::char_type>;

/// Receives a new `T`.
template <class T>
class ValueSink final : public Sink {
 public:
  Bytes prepare(std::size_t size) override {
    if constexpr (ReceivedInPlace<T>) {
      return prepare_in_place(storage_, size);
    } else {
      return storage_.reset(affordable(size));
    }
  }

  void expect_character_array() noexcept override { ends_at_nul_ = true; }

  T take() {
    if constexpr (String<T>) {
      if (ends_at_nul_) {
        storage_.resize(length_as_string(std::basic_string_view(storage_.data(), storage_.size())));
      }
    }
    if constexpr (ReceivedInPlace<T>) {
      return std::move(storage_);
    } else {
      return decode_payload<T>(storage_.bytes());
    }
  }

 private:
  std::conditional_t<ReceivedInPlace<T>, T, ByteBuffer> storage_{};
  bool ends_at_nul_ = false;
};

/// Receives a sequence into the front of the caller's span.
template <Flat Element>
class SpanSink final : public Sink {
 public:
  explicit SpanSink(std::span<Element> target) noexcept : target_(target) {}

  std::size_t capacity() const noexcept { return target_.size(); }
  /// What is written before `take`.
  Body memory() const noexcept { return std::as_bytes(target_); }

  Bytes prepare(std::size_t size) override {
    if (size % sizeof(Element) != 0 || size > target_.size_bytes()) {
      throw_wrong_size(size, fingerprint<std::span<Element>>);
    }
    count_ = size / sizeof(Element);
    return std::as_writable_bytes(target_.first(count_));
  }

  /// The number of elements.
  std::size_t take() const noexcept { return count_; }

 private:
  std::span<Element> target_;
  std::size_t count_ = 0;
};

/// The same, for a span or a view whose elements must be decoded.
template <std::ranges::view Target>
class DecodingSink final : public Sink {
 public:
  explicit DecodingSink(const Target& target) noexcept : target_(target) {}

  std::size_t capacity() const noexcept { return target_.size(); }
  static Body memory() noexcept { return {}; }

  Bytes prepare(std::size_t size) override { return storage_.reset(affordable(size)); }

  std::size_t take() {
    ByteReader in(storage_.bytes());
    std::size_t count = 0;
    for (auto place = target_.begin(); in.left() > 0 && place != target_.end(); ++place, ++count) {
      *place = decode<ElementOf<Target>>(in);
    }
    in.expect_end();
    return count;
  }

 private:
  Target target_;
  ByteBuffer storage_;
};

}  // namespace rankmesh::detail
