// Copies some rows of a table's columns, in a given order.
//
// Arrow's Take first joins a column's chunks, and copies a list element by element. So text, and lists of numbers such
// as tokens, go straight from their chunks a row at a time, unless they have nulls.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/type_traits.h>

#include <rankmesh/data/detail/urls.hpp>

namespace rankmesh::detail::data {

template <class T>
T loaded(arrow::Result<T> result) {
  return value_of("BatchLoader", std::move(result));
}

class RowPicker {
 public:
  using Column = std::shared_ptr<arrow::ChunkedArray>;

  explicit RowPicker(std::vector<std::uint32_t> rows) noexcept : rows_(std::move(rows)) {}

  Column pick_from(const Column& column) {
    const arrow::Type::type type = column->type()->id();
    const bool is_plain_list = type == arrow::Type::LIST && std::ranges::all_of(column->chunks(), holds_plain_lists);
    if (column->null_count() == 0 && (is_plain_list || arrow::is_binary_like(type))) {
      return std::make_shared<arrow::ChunkedArray>(arrow::MakeArray(pick_runs(*column)));
    }
    const arrow::Datum rows(arrow::UInt32Array(std::ssize(rows_), arrow::Buffer::Wrap(rows_)).data());
    return loaded(arrow::compute::Take(arrow::Datum(column), rows, arrow::compute::TakeOptions::NoBoundsCheck()))
        .chunked_array();
  }

 private:
  struct Place {
    std::uint32_t chunk;
    std::uint32_t row;
  };

  static bool holds_plain_lists(const std::shared_ptr<arrow::Array>& lists) {
    const arrow::ArrayData& values = *lists->data()->child_data.front();
    return arrow::is_primitive(values.type->id()) && values.type->byte_width() > 0 && values.GetNullCount() == 0;
  }

  static const std::uint8_t* first_byte_of(const arrow::ArrayData& values) {
    return values.GetValues<std::uint8_t>(1, values.offset * values.type->byte_width());
  }

  /// Most columns are cut into chunks alike, and share the result.
  const std::vector<Place>& places_in(const arrow::ChunkedArray& column) {
    std::vector<std::uint32_t> starts{0};
    for (const std::shared_ptr<arrow::Array>& chunk : column.chunks()) {
      starts.push_back(starts.back() + static_cast<std::uint32_t>(chunk->length()));
    }
    if (starts == chunk_starts_) {
      return places_;
    }
    // A search would cost as much as the copy. From the chunk of a row just before, there is seldom a step to go.
    constexpr std::uint32_t stride = 1024;
    const auto chunk_of = [&](std::uint32_t row, std::uint32_t chunk) {
      while (row >= starts[chunk + 1]) {
        ++chunk;
      }
      return chunk;
    };
    std::vector<std::uint32_t> nearby;
    for (std::uint32_t row = 0; row < starts.back(); row += stride) {
      nearby.push_back(chunk_of(row, nearby.empty() ? 0 : nearby.back()));
    }
    places_.resize(rows_.size());
    std::ranges::transform(rows_, places_.begin(), [&](std::uint32_t row) {
      const std::uint32_t chunk = chunk_of(row, nearby[row / stride]);
      return Place{chunk, row - starts[chunk]};
    });
    chunk_starts_ = std::move(starts);
    return places_;
  }

  /// For text and lists, of which each row is the run of values between two offsets.
  std::shared_ptr<arrow::ArrayData> pick_runs(const arrow::ChunkedArray& column) {
    const bool is_list = column.type()->id() == arrow::Type::LIST;
    const std::shared_ptr<arrow::DataType> value_type = is_list ? column.type()->field(0)->type() : arrow::uint8();
    std::vector<const std::int32_t*> starts;
    std::vector<const std::uint8_t*> sources;
    for (const std::shared_ptr<arrow::Array>& chunk : column.chunks()) {
      const arrow::ArrayData& data = *chunk->data();
      starts.push_back(data.GetValues<std::int32_t>(1));
      sources.push_back(is_list ? first_byte_of(*data.child_data.front()) : data.GetValues<std::uint8_t>(2, 0));
    }
    const std::vector<Place>& places = places_in(column);
    std::vector<std::int32_t> offsets(places.size() + 1);
    std::vector<const std::uint8_t*> runs(places.size());
    const auto width = static_cast<std::size_t>(value_type->byte_width());
    for (std::size_t row = 0; row < places.size(); ++row) {
      const std::int32_t* const start = starts[places[row].chunk] + places[row].row;
      runs[row] = sources[places[row].chunk] + static_cast<std::size_t>(*start) * width;
      if (__builtin_add_overflow(offsets[row], start[1] - start[0], &offsets[row + 1])) {
        throw Error(Errc::invalid_argument, concat("BatchLoader: a column of ", column.type()->ToString(),
                                                   " has over 2^31 values in one window; lower mixed_groups"));
      }
    }
    const std::int64_t count = offsets.back();
    const std::shared_ptr<arrow::Buffer> values = loaded(arrow::AllocateBuffer(count * value_type->byte_width()));
    std::uint8_t* next = values->mutable_data();
    constexpr std::size_t ahead = 16;
    for (std::size_t row = 0; row < runs.size(); ++row) {
      __builtin_prefetch(runs[std::min(row + ahead, runs.size() - 1)]);
      next = std::copy_n(runs[row], static_cast<std::size_t>(offsets[row + 1] - offsets[row]) * width, next);
    }
    const std::shared_ptr<arrow::Buffer> bounds = arrow::Buffer::FromVector(std::move(offsets));
    return is_list ? arrow::ArrayData::Make(column.type(), std::ssize(rows_), {nullptr, bounds},
                                            {arrow::ArrayData::Make(value_type, count, {nullptr, values}, 0)}, 0)
                   : arrow::ArrayData::Make(column.type(), std::ssize(rows_), {nullptr, bounds, values}, 0);
  }

  std::vector<std::uint32_t> rows_;
  std::vector<std::uint32_t> chunk_starts_;  // of the column that `places_` is for
  std::vector<Place> places_;
};

}  // namespace rankmesh::detail::data
