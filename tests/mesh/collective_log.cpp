// The record of a communicator's collectives.
#include <doctest/doctest.h>

#include <memory>

#include <rankmesh/mesh/detail/protocol/collective_log.hpp>

using namespace rankmesh::detail;
using rankmesh::Errc;

namespace {

Signature allreduce_of(std::uint64_t count) {
  return {fingerprint<std::vector<float>>, count, -1, CallKind::allreduce, ReductionKind::sum};
}

/// Begins and ends a collective, and gives its digest.
std::uint32_t pass(CollectiveLog& log, std::uint64_t count) {
  // Not on the stack: GCC 12 cannot see that the entry leaves the log as it ends, and warns of a dangling pointer.
  const auto entry = std::make_unique<CollectiveLog::Entry>();
  entry->signature = allreduce_of(count);
  log.begin(*entry);
  return entry->digest;
}

}  // namespace

TEST_CASE("an audit shows both sides, to this rank and to the others") {
  CollectiveLog log;
  CollectiveLog::Entry running{.signature = allreduce_of(99)};
  log.begin(running);
  CHECK(log.audit(0, {2, 1, allreduce_of(99)}) == nullptr);
  const FailurePtr mismatch = log.audit(0, {2, 1, allreduce_of(100)});
  REQUIRE(mismatch != nullptr);
  CHECK(mismatch->peer == 2);
  CHECK(mismatch->text == "rank 2 passed 100 x float, this rank 99 x float");
  CHECK(mismatch->text_for_others == "in allreduce #1, rank 2 passed 100 x float, rank 0 99 x float");
}

TEST_CASE("the log remembers recent collectives, and running ones however old") {
  CollectiveLog log;
  CollectiveLog::Entry running{.signature = allreduce_of(1)};
  log.begin(running);
  for (std::uint64_t number = 2; number <= CollectiveLog::remembered + 2; ++number) {
    pass(log, number);
  }
  CHECK(log.audit(0, {1, 1, allreduce_of(1)}) == nullptr);
  CHECK(log.find(2) == nullptr);
  CHECK(log.audit(0, {1, 3, allreduce_of(3)}) == nullptr);
}

TEST_CASE("a digest stays different once two ranks have differed") {
  CollectiveLog first;
  CollectiveLog second;
  CHECK(pass(first, 1) == pass(second, 1));
  CHECK(pass(first, 2) != pass(second, 3));
  CHECK(pass(first, 3) != pass(second, 2));
  CHECK(pass(first, 4) != pass(second, 4));
}

TEST_CASE("a claim about a later collective is audited when that starts") {
  CollectiveLog log;
  log.defer({1, 2, allreduce_of(5)});
  pass(log, 1);
  CHECK(log.audit_deferred(0) == nullptr);
  pass(log, 6);
  CHECK(log.audit_deferred(0) != nullptr);
  CHECK(log.audit_deferred(0) == nullptr);
}

TEST_CASE("a failure keeps its first cause, and is announced whenever it reaches further back") {
  CollectiveLog log;
  const FailurePtr first = make_failure(Errc::timeout, 1, "first");
  CHECK_FALSE(log.take_announcement());
  log.fail(5, first);
  CHECK((!log.has_failed(4) && log.has_failed(5) && log.has_failed(6)));
  CHECK(log.take_announcement());
  log.fail(7, make_failure(Errc::mismatch, 2, "later"));
  CHECK_FALSE(log.take_announcement());
  log.fail(3, make_failure(Errc::mismatch, 2, "earlier"));
  CHECK(log.take_announcement());
  CHECK(log.failure() == first);
}

TEST_CASE("summaries differ only where both ranks have called something, and neither has had an error") {
  const auto summary_of = [](std::uint64_t odd_one, std::uint64_t count) {
    CollectiveLog log;
    for (std::uint64_t number = 1; number <= count; ++number) {
      pass(log, number == odd_one ? 99 : 1);
    }
    return log.summarize();
  };
  const auto difference = [&](const LogSummary& theirs) {
    const FailurePtr mismatch = mismatch_between(0, summary_of(0, 20), 1, theirs);
    return mismatch ? mismatch->text : "none";
  };
  CHECK(difference(summary_of(0, 20)) == "none");
  CHECK(difference(summary_of(21, 21)) == "none");
  CHECK(difference(summary_of(18, 19)) == "in allreduce #18, rank 1 passed 99 x float, this rank 1 x float");
  CHECK(difference(summary_of(2, 20)) == "rank 1 and this rank have called different collectives before #13");

  CollectiveLog failed;
  CollectiveLog::Entry entry{.signature = allreduce_of(99)};
  failed.begin(entry);
  failed.transfer(entry, entry);
  failed.end(entry, false);
  CHECK(failed.summarize().count == 0);
}
