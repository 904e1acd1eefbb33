// The bytes behind hash64bits: the 16-byte record that stands for a value, and the records of numbers.
// Hashes are stored by users, so nothing here may change a result. docs/reference/hash64bits.md is the specification.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

// Inlined, so that there is nothing to link. xxHash allows this before or after a plain inclusion of its header.
#pragma push_macro("XXH_INLINE_ALL")
#undef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#include <xxhash.h>
#pragma pop_macro("XXH_INLINE_ALL")

namespace rankmesh::detail::hashing {

enum class Kind : std::uint64_t {
  text = 1,
  boolean = 2,
  integer = 3,
  negative_integer = 4,
  wide_integer = 5,
  floating = 6,
  wide_floating = 7,
  complex = 8,
  sequence = 9,
  unordered = 10,
  optional = 11,
};

// Sixty-four bits, little-endian in memory on every machine.
struct Word {
  Word() = default;
  constexpr Word(std::uint64_t value)
      : bits(std::endian::native == std::endian::little ? value : __builtin_bswap64(value)) {}

  std::uint64_t bits;
};

// Records have one size, so a run of them needs no separators; and a string is hashed where it lies, never copied.
struct Record {
  Record() = default;
  constexpr Record(Kind of_kind, std::uint64_t bits) : kind(static_cast<std::uint64_t>(of_kind)), payload(bits) {}

  Word kind;
  Word payload;
};

static_assert(sizeof(Record) == 2 * sizeof(std::uint64_t));

inline std::uint64_t digest_bytes(const void* bytes, std::size_t size) noexcept {
  return XXH3_64bits(bytes, size);
}

// XXH3 of a few words or records, side by side.
template <class Item = Record, class... Values>
std::uint64_t digest_of(const Values&... values) noexcept {
  const std::array<Item, sizeof...(Values)> items{values...};
  return XXH3_64bits(items.data(), sizeof(Item) * items.size());
}

// XXH3 of any number of items, added one by one. They are gathered in batches: short input never starts a stream.
template <class Item>
class RunningDigest {
 public:
  void add(Item item) noexcept {
    if (used_ == batch_.size()) {
      flush();
    }
    batch_[used_++] = item;
  }

  std::uint64_t finish() noexcept {
    if (!streaming_) {
      return digest_bytes(used_ == 0 ? nullptr : batch_.data(), used_ * sizeof(Item));
    }
    flush();
    return XXH3_64bits_digest(&stream_);
  }

 private:
  static constexpr std::size_t batch_bytes = 1024;

  void flush() noexcept {
    if (!streaming_) {
      XXH3_INITSTATE(&stream_);
      XXH3_64bits_reset(&stream_);
      streaming_ = true;
    }
    XXH3_64bits_update(&stream_, batch_.data(), used_ * sizeof(Item));
    used_ = 0;
  }

  XXH3_state_t stream_;  // Like batch_, uninitialized until it is needed.
  std::array<Item, batch_bytes / sizeof(Item)> batch_;
  std::size_t used_ = 0;
  bool streaming_ = false;
};

template <class T, class... Candidates>
concept OneOf = (std::same_as<T, Candidates> || ...);

// std::integral covers 128-bit integers only under -std=gnu++20, and a hash must not depend on that.
#ifdef __SIZEOF_INT128__
template <class T>
concept Integer = std::integral<T> || OneOf<T, __int128_t, __uint128_t>;
#else
template <class T>
concept Integer = std::integral<T>;
#endif

template <Integer T>
Record integer_record(T value) noexcept {
  constexpr int word_bits = 64;
  if constexpr (OneOf<T, char, wchar_t>) {
    // Signed on x86 and unsigned on Arm.
    return {Kind::integer, static_cast<std::make_unsigned_t<T>>(value)};
  } else {
    const auto low = static_cast<std::uint64_t>(+value);
    const bool negative = value < T{0};
    if constexpr (sizeof(T) > sizeof(std::uint64_t)) {
      const auto high = static_cast<std::uint64_t>(value >> word_bits);
      if (high != (negative ? ~std::uint64_t{0} : 0)) {
        return {Kind::wide_integer, digest_of<Word>(std::uint64_t{negative}, low, high)};
      }
    }
    return {negative ? Kind::negative_integer : Kind::integer, low};
  }
}

// Works on the bits, so that -ffast-math cannot optimize the two special cases away.
inline Record floating_record(double value) noexcept {
  constexpr std::uint64_t sign_bit = 0x8000'0000'0000'0000;
  constexpr std::uint64_t infinity = 0x7ff0'0000'0000'0000;
  constexpr std::uint64_t quiet_nan = 0x7ff8'0000'0000'0000;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t magnitude = bits & ~sign_bit;
  if (magnitude > infinity) {
    return {Kind::floating, quiet_nan};
  }
  return {Kind::floating, magnitude == 0 ? 0 : bits};
}

// The layout of a long double differs between machines and may hold padding, so it is taken apart by arithmetic.
inline Record floating_record(long double value) noexcept {
  constexpr long double two_to_the_64 = 0x1p64L;
  const auto narrowed = static_cast<double>(value);
  if (std::isnan(value) || narrowed == value) {
    return floating_record(narrowed);
  }
  int exponent = 0;
  const long double scaled = std::frexp(std::fabs(value), &exponent) * two_to_the_64;
  const auto high = static_cast<std::uint64_t>(scaled);
  const auto low = static_cast<std::uint64_t>((scaled - static_cast<long double>(high)) * two_to_the_64);
  const auto exponent_bits = static_cast<std::uint64_t>(exponent);
  return {Kind::wide_floating, digest_of<Word>(std::uint64_t{value < 0}, exponent_bits, low, high)};
}

}  // namespace rankmesh::detail::hashing
