// Streams a file of Chrome trace JSON, and hands over its events one by one.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/profile/detail/json.hpp>
#include <rankmesh/profile/detail/read/record.hpp>

namespace rankmesh::detail::profiling {

/// What a file holds besides its events.
struct Outline {
  Record header;
  bool has_events = false;
  bool is_ours = false;
  bool is_pytorch = false;
  bool is_merged = false;
  bool has_subgroups = false;  // PyTorch lists groups of several sizes
  std::string complaint;       // why it is not JSON
};

/// Gives the scalars of any JSON to `take` as text.
class ScalarsAsText : public JsonEvents {
 public:
  enum class Kind { word, number, string };

  bool null() final { return take("null", Kind::word); }
  bool boolean(bool value) final { return take(value ? "true" : "false", Kind::word); }
  bool number_integer(std::int64_t value) final { return take_integer(value); }
  bool number_unsigned(std::uint64_t value) final { return take_integer(value); }
  bool string(std::string& text) final { return take(text, Kind::string); }
  bool binary(Json::binary_t& /*bytes*/) final { return false; }

  bool number_float(double /*value*/, const std::string& text) final {
    // The parser has put the locale's decimal point in it.
    const std::size_t comma = text.find(',');
    return comma == std::string::npos ? take(text, Kind::number)
                                      : take(std::string(text).replace(comma, 1, "."), Kind::number);
  }

 protected:
  virtual bool take(std::string_view text, Kind kind) = 0;

 private:
  template <std::integral Integer>
  bool take_integer(Integer value) {
    std::array<char, 24> digits{};
    return take({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr}, Kind::number);
  }
};

class TraceScanner final : public ScalarsAsText {
 public:
  TraceScanner(Outline& outline, std::function<void(const Record&)> take_event)
      : outline_(outline), take_event_(std::move(take_event)) {}

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ == event_depth && section_ == Section::events) {
      event_.clear();
    }
    field_.reset();
    return true;
  }

  bool end_object() override {
    if (depth_-- == event_depth && section_ == Section::events) {
      take_event_(event_);
    }
    field_.reset();
    return true;
  }

  /// A list at the top is some other file.
  bool start_array(std::size_t /*size*/) override {
    outline_.has_events = outline_.has_events || (depth_ == 1 && section_ == Section::events);
    return depth_++ > 0;
  }

  bool end_array() override {
    --depth_;
    // Of a list of inputs, only the first counts.
    field_.reset();
    return true;
  }

  bool key(std::string& name) override {
    field_.reset();
    if (depth_ == 1) {
      enter_section(name);
    } else if (section_ == Section::events && depth_ == event_depth) {
      in_arguments_ = name == "args";
      look_up(name, false);
    } else if (section_ == Section::events ? depth_ == event_depth + 1 && in_arguments_
                                           : depth_ == 2 || name == "pg_size") {
      look_up(name, true);
    }
    return !outline_.is_merged;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    outline_.complaint = complaint_of(error);
    return false;
  }

 private:
  enum class Section { other, header, events };

  static constexpr int event_depth = 3;

  void enter_section(std::string_view name) {
    const bool is_header = name == "rankmesh" || name == "distributedInfo" || name == "baseTimeNanoseconds";
    section_ = name == "traceEvents" ? Section::events : is_header ? Section::header : Section::other;
    outline_.is_ours = outline_.is_ours || name == "rankmesh";
    outline_.is_pytorch = outline_.is_pytorch || name == "distributedInfo" || name == "deviceProperties";
    outline_.is_merged = name == "rankmesh_merged";
    if (name == "baseTimeNanoseconds") {
      field_ = Field::of<"baseTimeNanoseconds">;
    }
  }

  /// An argument called "name" is not the event's name.
  void look_up(std::string_view name, bool nested) noexcept {
    if (const std::optional<Field> field = find_field(name); field && (*field > Field::of<"dur">) == nested) {
      field_ = field;
    }
  }

  bool take(std::string_view text, Kind kind) override {
    if (!field_ || section_ == Section::other || (kind == Kind::word && text == "null")) {
      return true;
    }
    if (kind == Kind::number && text.ends_with(".0")) {
      text.remove_suffix(2);  // a tool that rewrote the file may have had no integers
    }
    Record& record = section_ == Section::events ? event_ : outline_.header;
    if (*field_ == Field::of<"Input Dims"> && record.has(*field_)) {
      record.set(*field_, concat(record.text(*field_), " ", text));
    } else if (!record.has(*field_)) {
      record.set(*field_, text);
    } else if (*field_ == Field::of<"pg_size">) {
      outline_.has_subgroups = outline_.has_subgroups || text != record.text(*field_);
    }
    return true;
  }

  Outline& outline_;
  std::function<void(const Record&)> take_event_;
  Record event_;
  std::optional<Field> field_;
  Section section_ = Section::other;
  int depth_ = 0;
  bool in_arguments_ = false;
};

}  // namespace rankmesh::detail::profiling
