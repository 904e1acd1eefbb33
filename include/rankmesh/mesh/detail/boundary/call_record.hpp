// A rank's latest call, for its errors and for whoever looks at the rank from outside.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>

#include <string_view>

#include <rankmesh/util/detail/call_site.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

/// A call stores one pointer. Another process cannot follow that, so the words for it are copied here on first sight.
class CallRecord {
 public:
  /// To be called as each of the program's calls begins.
  [[gnu::always_inline]] void note(std::string_view call, Site site) {
    check_unguarded(call, site);
    latest_ = key_of(site);
    if (keys_[slot_of(latest_)] != latest_) [[unlikely]] {
      describe(call, site);
    }
  }

  /// Whether a guard from `progress_in_background` lives, so that the program may make no call.
  bool is_guarded() const noexcept { return is_guarded_; }
  void set_guarded(bool guarded) noexcept { is_guarded_ = guarded; }

  [[gnu::always_inline]] void check_unguarded(std::string_view call = {}, Site site = {}) const {
    if (is_guarded_) [[unlikely]] {
      refuse(call, site);
    }
  }

  Site latest_site() const noexcept { return std::bit_cast<Site>(latest_ & ~failed_bit); }

  /// Like "recv at solver.cpp:12". It is empty before the first call.
  std::string_view latest_text() const noexcept {
    const Text& text = texts_[slot_of(latest_)];
    return {text.data(), static_cast<std::size_t>(std::ranges::find(text, '\0') - text.begin())};
  }

  /// The program is being given an error, for which world rank `culprit` is to blame, or -1. The first culprit stays.
  void note_failure(int culprit) noexcept {
    culprit_ = this->culprit() >= 0 ? culprit_ : culprit;
    latest_ |= failed_bit;
  }

  /// These two hold until the next call.
  bool has_failed() const noexcept { return (latest_ & failed_bit) != 0; }
  int culprit() const noexcept { return has_failed() ? culprit_ : -1; }

 private:
  using Text = std::array<char, 96>;

  static constexpr std::uintptr_t failed_bit = 1;
  static constexpr std::size_t slot_count = 256;

  static std::uintptr_t key_of(Site site) noexcept { return std::bit_cast<std::uintptr_t>(site); }
  static std::size_t slot_of(std::uintptr_t key) noexcept { return key / sizeof(void*) % slot_count; }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse(std::string_view call, Site site) {
    constexpr std::string_view reason =
        "the communicator cannot be used while a guard from progress_in_background lives";
    throw Error(Errc::invalid_argument, with_site(concat(call, call.empty() ? "" : ": ", reason), site));
  }

  /// Two calls in a loop may share a slot, so this must be quick too.
  [[gnu::noinline]] void describe(std::string_view call, Site site) noexcept {
    constexpr std::size_t longest_file = 56;
    const std::size_t slot = slot_of(latest_);
    keys_[slot] = latest_;
    Text& text = texts_[slot];
    char* next = text.data();
    if (is_known(site)) {
      for (const std::string_view piece :
           {call.substr(0, 20), {" at "}, file_of(site).substr(0, longest_file), {":"}}) {
        next = std::ranges::copy(piece, next).out;
      }
      next = std::to_chars(next, &text.back(), site.line()).ptr;
    }
    *next = '\0';
  }

  std::uintptr_t latest_ = 0;
  int culprit_ = -1;
  bool is_guarded_ = false;
  std::array<std::uintptr_t, slot_count> keys_{};
  std::array<Text, slot_count> texts_;  // only those of the keys are touched, and the memory starts as zeros
};

}  // namespace rankmesh::detail
