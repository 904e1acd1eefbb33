// Finds the row counts in a Parquet footer without building its objects.
//
// Most of a footer describes column chunks, one for each column of each row group, and most of the time that Arrow
// takes to open a file goes to allocating those. This walks over them in Thrift's compact encoding, and checks what
// Thrift would: that they are well formed and have their required fields. It never calls a file bad. At anything
// unexpected it gives nothing, and Arrow reads the footer in full.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rankmesh::detail::data {
namespace thrift {

/// Numbered as in the encoding, which has two types for a bool; `flag` stands for both.
enum class Type : std::uint8_t { unknown, flag, cleared_flag, i8, i16, i32, i64, real, binary, list, record = 12 };

struct Record;

struct Field {
  unsigned id = 0;
  bool required = false;
  Type type = Type::unknown;
  Type element = Type::unknown;    // of a list
  const Record* record = nullptr;  // what is known of it, or of its elements
};

/// The fields of a struct that are required, or hold a list or a required field. Others need only be well formed.
struct Record {
  constexpr Record(std::initializer_list<Field> known) {
    for (const Field& field : known) {
      fields.at(field.id) = field;
      required |= field.required ? 1U << field.id : 0;
    }
  }

  std::array<Field, 32> fields{};  // by id; the first stands for all later ids
  std::uint32_t required = 0;
};

// From parquet.thrift, the format's definition.
using enum Type;
inline constexpr Record any_record{};
inline constexpr Record key_value{{1, true, binary}};
inline constexpr Record sorting_column{{1, true, i32}, {2, true, flag}, {3, true, flag}};
inline constexpr Record page_encoding_stats{{1, true, i32}, {2, true, i32}, {3, true, i32}};
inline constexpr Record size_statistics{{2, false, list, i64}, {3, false, list, i64}};
inline constexpr Record bounding_box{{1, true, real}, {2, true, real}, {3, true, real}, {4, true, real}};
inline constexpr Record geospatial_statistics{{1, false, record, unknown, &bounding_box}, {2, false, list, i32}};
inline constexpr Record column_key{{1, true, list, binary}};
inline constexpr Record column_crypto{{2, false, record, unknown, &column_key}};
inline constexpr Record column_metadata{{1, true, i32},
                                        {2, true, list, i32},
                                        {3, true, list, binary},
                                        {4, true, i32},
                                        {5, true, i64},
                                        {6, true, i64},
                                        {7, true, i64},
                                        {8, false, list, record, &key_value},
                                        {9, true, i64},
                                        {13, false, list, record, &page_encoding_stats},
                                        {16, false, record, unknown, &size_statistics},
                                        {17, false, record, unknown, &geospatial_statistics}};
inline constexpr Record column_chunk{
    {2, true, i64}, {3, false, record, unknown, &column_metadata}, {8, false, record, unknown, &column_crypto}};
inline constexpr Record row_group{
    {1, true, list, record, &column_chunk}, {2, true, i64}, {3, true, i64}, {4, false, list, record, &sorting_column}};
inline constexpr unsigned row_group_rows = 3;

struct Unexpected : std::exception {};

class Skimmer {
 public:
  explicit Skimmer(std::string_view bytes) noexcept : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  std::string_view rest() const noexcept { return {next_, end_}; }

  /// Passes the header of a field whose id is one above the last.
  void next_field(Type type) { expect(byte() == (1U << nibble | static_cast<unsigned>(type))); }

  std::int64_t integer() {
    const std::uint64_t zigzag = varint();
    return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }

  struct List {
    std::uint64_t size;
    Type element;
  };

  List list_of(Type expected) {
    constexpr std::uint64_t arrows_limit = 1'000'000;
    const unsigned header = byte();
    const List found{header >> nibble == low_nibble ? varint() : header >> nibble,
                     static_cast<Type>(header & low_nibble)};
    expect(found.size <= arrows_limit && found.element != unknown && found.element <= record &&
           (expected == unknown || found.element == expected));
    return found;
  }

  /// Passes a struct, and gives the value of its integer field `wanted`.
  std::int64_t pass_record(const Record& known, int depth, unsigned wanted = 0) {
    constexpr int deepest = 16;
    expect(depth < deepest);
    std::int64_t value = 0;
    std::uint32_t seen = 0;
    std::uint64_t id = 0;
    while (const unsigned header = byte()) {
      id = header >> nibble != 0 ? id + (header >> nibble) : static_cast<std::uint64_t>(integer());
      expect(id > 0 && id <= std::numeric_limits<std::int16_t>::max());
      const std::size_t slot = id < known.fields.size() ? id : 0;
      const auto coded = static_cast<Type>(header & low_nibble);
      const Type type = coded == cleared_flag ? flag : coded;
      const Field& field = known.fields[slot];
      expect(field.type == type || field.type == unknown);
      seen |= 1U << slot;
      if (id == wanted) {
        value = integer();
      } else if (type == list) {
        for (List items = list_of(field.element); items.size > 0; --items.size) {
          pass(items.element, field.record, depth);
        }
      } else if (type != flag) {
        pass(type, field.record, depth);
      }
    }
    expect((seen & known.required) == known.required);
    return value;
  }

 private:
  static constexpr unsigned nibble = 4;
  static constexpr unsigned low_nibble = 0x0F;

  static void expect(bool holds) {
    if (!holds) [[unlikely]] {
      throw Unexpected();
    }
  }

  unsigned byte() {
    expect(next_ != end_);
    return static_cast<unsigned char>(*next_++);
  }

  std::uint64_t varint() {
    constexpr unsigned more = 0x80;
    constexpr unsigned bits_per_byte = 7;
    constexpr unsigned bits = 64;
    std::uint64_t number = 0;
    for (unsigned shift = 0, part = more; part >= more; shift += bits_per_byte) {
      expect(shift < bits);
      part = byte();
      number |= std::uint64_t{part % more} << shift;
    }
    return number;
  }

  void pass_bytes(std::uint64_t count) {
    expect(count <= rest().size());
    next_ += count;
  }

  void pass(Type type, const Record* known, int depth) {
    if (type >= i16 && type <= i64) {
      varint();
    } else if (type == binary) {
      pass_bytes(varint());
    } else if (type == record) {
      pass_record(known == nullptr ? any_record : *known, depth + 1);
    } else {
      expect(type == i8 || type == real);
      pass_bytes(type == real ? sizeof(double) : 1);
    }
  }

  const char* next_;
  const char* end_;
};

}  // namespace thrift

struct RowCountsInFooter {
  std::int64_t declared_rows = 0;
  std::vector<std::int64_t> row_groups;
};

struct SkimmedFooter {
  RowCountsInFooter counts;
  std::string outline;  // the same footer with no rows and no row groups; none of it has been checked
};

/// A footer starts with its version, schema, rows and row groups, in that order.
inline std::optional<SkimmedFooter> skim_footer(std::string_view footer) {
  using thrift::Type;
  try {
    SkimmedFooter skimmed;
    thrift::Skimmer skimmer(footer);
    skimmer.next_field(Type::i32);
    skimmer.integer();
    skimmer.next_field(Type::list);
    for (std::uint64_t left = skimmer.list_of(Type::record).size; left > 0; --left) {
      skimmer.pass_record(thrift::any_record, 0);
    }
    skimmer.next_field(Type::i64);
    skimmed.outline = footer.substr(0, footer.size() - skimmer.rest().size());
    skimmed.counts.declared_rows = skimmer.integer();
    skimmer.next_field(Type::list);
    for (std::uint64_t left = skimmer.list_of(Type::record).size; left > 0; --left) {
      skimmed.counts.row_groups.push_back(skimmer.pass_record(thrift::row_group, 0, thrift::row_group_rows));
    }
    constexpr std::array<char, 3> zero_then_an_empty_list{0x00, 0x19, 0x0C};
    skimmed.outline.append(zero_then_an_empty_list.data(), zero_then_an_empty_list.size()).append(skimmer.rest());
    return skimmed;
  } catch (const thrift::Unexpected&) {
    return std::nullopt;
  }
}

}  // namespace rankmesh::detail::data
