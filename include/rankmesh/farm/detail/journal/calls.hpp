// How one call finds its results in the journal, and adds to them: by its name, or for want of one, by its number.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/journal/session.hpp>

namespace rankmesh::detail {

class JournalCall {
 public:
  using Reuse = std::function<void(std::size_t task, ConstBytes result)>;

  virtual ~JournalCall() = default;

  /// Calls `reuse` once for each task that has a result. If their type is wrong, it throws before it changes anything.
  virtual void resume(const Reuse& reuse) = 0;
  virtual void add(std::size_t task, ConstBytes result) = 0;
};

class NamedCall final : public JournalCall {
 public:
  NamedCall(JournalSession& session, const FarmWork& work)
      : session_(session),
        work_(work),
        keys_(named_keys(work.terms.name, work.terms.task_type, work.task_count, work.encode_task)) {}

  void resume(const Reuse& reuse) override {
    JournalReader& reader = session_.file().reader();
    std::vector<std::pair<StoredResult, std::size_t>> found;
    for (std::size_t task = 0; task < keys_.size(); ++task) {
      if (const StoredResult* stored = session_.find_named(keys_[task])) {
        reader.check_type(stored->record, work_.terms.result_type, work_.terms.name);
        found.emplace_back(*stored, task);
      }
    }
    session_.file().accept();
    check_function(!found.empty());
    std::ranges::sort(found, {}, [](const auto& entry) { return entry.first.offset; });
    for (const auto& [stored, task] : found) {
      if (const std::optional<ConstBytes> result = reader.result_of(stored)) {
        reuse(task, *result);
      }
    }
  }

  void add(std::size_t task, ConstBytes result) override {
    session_.add_named(keys_[task], work_.terms.result_type, result);
  }

 private:
  /// A name that was copied along with its line would give one function the results of another.
  void check_function(bool reuses_results) {
    const CallSite& own = work_.site;
    const CallSite& first = session_.first_site_of(work_.terms.name, own);
    if (reuses_results &&
        (first.function_type != own.function_type || first.function_address != own.function_address)) {
      session_.warn_once(concat("the calls at ", CallPlace::of(first).text, " and ", CallPlace::of(own).text,
                                " have different functions, but share the name \"", work_.terms.name,
                                "\", and so their results in the journal ", session_.file().path(),
                                "; if the functions give different results, give each call its own name"));
    }
  }

  JournalSession& session_;
  const FarmWork& work_;
  std::vector<RecordKey> keys_;
};

class UnnamedCall final : public JournalCall {
 public:
  UnnamedCall(JournalSession& session, const FarmWork& work, std::uint32_t number, bool follows_named_call)
      : session_(session),
        work_(work),
        place_(CallPlace::of(work.site)),
        number_(number),
        follows_named_call_(follows_named_call) {}

  void resume(const Reuse& reuse) override {
    JournalReader& reader = session_.file().reader();
    const std::vector<NumberedResults> runs = session_.take_numbered(number_);
    for (const NumberedResults& run : runs) {
      for (const StoredResult& stored : run.results) {
        reader.check_type(stored.record, work_.terms.result_type);
      }
    }
    session_.file().accept();
    is_placed_ = !runs.empty() && runs.back().place == place_;
    std::vector<bool> done(work_.task_count);
    for (const NumberedResults& run : runs) {
      bool is_checked = false;
      for (const StoredResult& stored : run.results) {
        const std::uint64_t task = stored.record.key.index;
        const bool is_wanted = task < done.size() && !done[task] && stored.record.key == key_of(task);
        if (const std::optional<ConstBytes> result = is_wanted ? reader.result_of(stored) : std::nullopt) {
          if (!std::exchange(is_checked, true)) {
            check_place(run.place);
          }
          done[task] = true;
          reuse(task, *result);
        }
      }
    }
  }

  void add(std::size_t task, ConstBytes result) override {
    if (!is_placed_) {
      record_place(0);
    }
    session_.file().add(number_, key_of(task), work_.terms.result_type, result);
  }

 private:
  RecordKey key_of(std::size_t task) {
    scratch_.reset();
    work_.encode_task(task, scratch_);
    return unnamed_key(task, work_.terms.task_type, scratch_.bytes());
  }

  void record_place(std::uint64_t claim) {
    session_.file().add(JournalRecord::place, {number_, place_.function_type}, claim, bytes_of_text(place_.text));
    is_placed_ = true;
  }

  /// Version 1 knows no places, so its results are taken to be this call's. But it numbered every call, so they may be
  /// those of one that has since been named.
  void check_place(const std::optional<CallPlace>& stored) {
    if (!stored && !follows_named_call_) {
      record_place(JournalRecord::claims_older_results);
    } else if (!stored) {
      warn("before the farm had named calls");
    } else if (stored->text != place_.text) {
      warn(concat("by the call at ", stored->text));
    } else if (stored->function_type != place_.function_type) {
      warn("for another function");
    }
  }

  void warn(std::string_view how_stored) {
    session_.warn_once(concat("the ", work_.terms.form.name(), " at ", place_.text,
                              " reuses results that were stored in the journal ", session_.file().path(), " ",
                              how_stored,
                              ". They are wrong if that was another call. To be safe, name each call, as in "
                              "{.name = \"stage\"}"));
  }

  JournalSession& session_;
  const FarmWork& work_;
  CallPlace place_;
  std::uint32_t number_;
  bool follows_named_call_;
  bool is_placed_ = false;  // the file's last place for this number is this call's
  ByteBuffer scratch_;
};

}  // namespace rankmesh::detail
