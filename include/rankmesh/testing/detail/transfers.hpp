// Starts bulk transfers of the pattern, and checks each one that the transport reports.
#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <vector>

#include <rankmesh/testing/detail/pattern.hpp>
#include <rankmesh/testing/detail/subject.hpp>

namespace rankmesh::detail::conformance {

/// It keeps every buffer until it is destroyed, so a transport that uses one too long does no harm.
class Transfers {
 public:
  explicit Transfers(Subject& subject) : subject_(subject) {}

  /// `may_fail` is for both ends of a transfer whose receive is released.
  void start(BulkTransfer transfer, std::size_t size, bool may_fail = false) {
    Record& record = records_.emplace_back(Record{transfer, std::vector<std::byte>(size), may_fail});
    if (transfer.sending) {
      copy_bytes(record.buffer.data(), contents(record));
      subject_.call("start_send()", &AnyTransport::start_send, transfer, record.buffer);
    } else {
      subject_.call("start_receive()", &AnyTransport::start_receive, transfer, record.buffer);
    }
  }

  void release(BulkTransfer transfer) {
    Record& record = *find(transfer);
    subject_.call("release()", &AnyTransport::release, transfer);
    record.released = true;
    spoil(record.buffer);
  }

  /// One call to collect(); true if it gave news.
  bool collect() {
    std::vector<BulkResult> results;
    if (subject_.moves_bulk()) {
      subject_.call("collect()", &AnyTransport::collect, results);
    }
    for (const BulkResult& result : results) {
      finish(result);
    }
    return !results.empty();
  }

  /// The first transfer that is not over, or nothing.
  std::string describe_wait() const {
    for (const Record& record : records_) {
      if (!record.over) {
        return describe(record.transfer);
      }
    }
    return {};
  }

  bool settled() const noexcept { return over_ == records_.size(); }

 private:
  struct Record {
    BulkTransfer transfer;
    std::vector<std::byte> buffer;
    bool may_fail = false;
    bool released = false;
    bool over = false;
  };

  static std::string describe(BulkTransfer transfer) {
    return concat("transfer ", transfer.number, transfer.sending ? " to rank " : " from rank ", transfer.peer);
  }

  Record* find(BulkTransfer transfer) noexcept {
    for (Record& record : records_) {
      if (record.transfer == transfer) {
        return &record;
      }
    }
    return nullptr;
  }

  ConstBytes contents(const Record& record) const noexcept {
    const auto& [peer, number, sending] = record.transfer;
    const int own = subject_.rank();
    return pattern_.piece(sending ? own : peer, sending ? peer : own, number, record.buffer.size());
  }

  void finish(const BulkResult& result) {
    const BulkTransfer& transfer = result.transfer;
    Record* record = find(transfer);
    if (record == nullptr || record->over) {
      subject_.fail(rules::bulk, concat("collect() gave ", describe(transfer),
                                        record == nullptr ? ", which was never started" : " twice"));
    }
    record->over = true;
    ++over_;
    if (!result.succeeded && !record->may_fail) {
      subject_.fail(rules::bulk, concat(describe(transfer), " failed"), transfer.peer);
    }
    if (transfer.sending) {
      spoil(record->buffer);
    } else if (record->released && !is_filled_with(record->buffer, spoilt)) {
      subject_.fail(rules::release, concat(describe(transfer), " wrote to its buffer after release()"), transfer.peer);
    } else if (!record->released && result.succeeded) {
      if (const std::size_t index = first_difference(contents(*record), record->buffer);
          index < record->buffer.size()) {
        subject_.fail(subject_.rule(),
                      concat("byte ", index, " of ", describe(transfer), " is not the one that was sent"),
                      transfer.peer);
      }
    }
  }

  Subject& subject_;
  Pattern pattern_;
  std::list<Record> records_;
  std::size_t over_ = 0;
};

}  // namespace rankmesh::detail::conformance
