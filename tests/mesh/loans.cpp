// Lent messages, stepped by hand: each way in which a read, a grant and a handover can cross.
#include <doctest/doctest.h>

#include <cstring>

#include "mesh/two_ranks.hpp"

namespace {

/// Both ranks are in this process.
struct OwnMemory : PeerMemory {
  bool can_read(int /*peer*/) const noexcept override { return true; }
  bool is_readable_by(int /*peer*/) const noexcept override { return true; }
  std::uint64_t new_loan_key() noexcept override { return ++last_key; }

  bool read(int /*peer*/, const Loan& loan, std::size_t offset, rm::Bytes into) noexcept override {
    ++reads;
    // NOLINTBEGIN(performance-no-int-to-ptr): a loan holds addresses as numbers
    std::memcpy(into.data(), reinterpret_cast<const void*>(loan.address + offset), into.size());
    return !forbidden && *reinterpret_cast<const std::uint64_t*>(loan.key_address) == loan.key;
    // NOLINTEND(performance-no-int-to-ptr)
  }

  std::uint64_t last_key = 0;
  int reads = 0;
  bool forbidden = false;
};

struct Lending : private OwnMemory, TwoRanks {
  using OwnMemory::forbidden;
  using OwnMemory::reads;

  Lending() : TwoRanks(this, 2 * mebibyte) {}

  bool hand_over() { return sender.hand_over_loans(Clock::duration::zero()); }

  void serve_receiver() {
    while (receiver.poll_all()) {
    }
  }

  bool links_are_well() { return sender.links().ended_count() + receiver.links().ended_count() == 0; }

  const std::string text = std::string(least_loan_bytes, 'x') + "end";
};

}  // namespace

TEST_CASE_FIXTURE(Lending, "a lent message never goes over the wire") {
  const TextTransfer& sent = send(text);
  CHECK(forth.bytes.size() == sizeof(FrameHeader) + sizeof(Loan));
  const TextTransfer& received = receive();
  serve_receiver();
  CHECK((received.succeeded() && received.text() == text && sent.completions == 0));
  settle();
  CHECK((sent.succeeded() && reads == 1));
}

TEST_CASE_FIXTURE(Lending, "a long loan that has ended is sent from its copy") {
  const std::string original(mebibyte, 'x');
  TextTransfer& sent = send(original);
  sender.detach(sent.send);
  std::ranges::fill(sent.body, 'y');
  const TextTransfer& received = receive();
  settle();
  CHECK((received.succeeded() && received.text() == original && reads == 1));
}

TEST_CASE_FIXTURE(Lending, "a short loan whose send is dropped arrives without more help from its sender") {
  TextTransfer& sent = send(text);
  sender.detach(sent.send);
  std::ranges::fill(sent.body, 'y');
  const TextTransfer& received = receive();
  serve_receiver();
  CHECK((received.succeeded() && received.text() == text));
}

TEST_CASE_FIXTURE(Lending, "a send succeeds if its receiver has read it and finished during the handover") {
  const TextTransfer& received = receive();
  const TextTransfer& sent = send(text);
  serve_receiver();
  forth.room = kibibyte;
  CHECK((received.succeeded() && hand_over() && sent.completions == 0));
  receiver.say_goodbye();
  while (sender.poll_all()) {
  }
  CHECK(sent.succeeded());
}

TEST_CASE_FIXTURE(Lending, "a peer's goodbye fails a loan only if the message could not have gone unasked") {
  const TextTransfer& short_one = send(text);
  const TextTransfer& long_one = send(std::string(mebibyte, 'x'));
  receiver.say_goodbye();
  while (sender.poll_all()) {
  }
  CHECK((short_one.succeeded() && long_one.failed(Errc::peer_lost, "has finished")));
}

TEST_CASE_FIXTURE(Lending, "a message that is handed over before its receive is not read as well") {
  TextTransfer& sent = send(text);
  CHECK((hand_over() && sent.succeeded()));
  std::ranges::fill(sent.body, 'y');
  const TextTransfer& received = receive();
  settle();
  CHECK((received.text() == text && reads == 0));
}

// Credit suffices for seven of these at a time, so it runs out unless each is refunded.
TEST_CASE_FIXTURE(Lending, "a handover may cross any answer, and its credit comes back") {
  for (int round = 0; round < 40; ++round) {
    const bool receive_is_first = round % 2 == 0;
    forbidden = round % 4 >= 2;
    const TextTransfer* received = receive_is_first ? &receive() : nullptr;
    const TextTransfer& sent = send(concat(text, round));
    serve_receiver();
    if (round % 8 >= 4) {
      receiver.mailbox().buffer_offers();
      serve_receiver();
    }
    REQUIRE((hand_over() && sent.succeeded()));
    settle();
    received = receive_is_first ? received : &receive();
    settle();
    CHECK((received->succeeded() && received->text() == concat(text, round)));
  }
  CHECK((receive().completions == 0 && links_are_well()));
}

TEST_CASE_FIXTURE(Lending, "a loan that credit does not cover waits for its receiver") {
  const TextTransfer& sent = send(std::string(mebibyte, 'x'));
  CHECK_FALSE(hand_over());
  settle();
  CHECK(sent.completions == 0);
  const TextTransfer& received = receive();
  settle();
  CHECK((sent.succeeded() && received.text() == sent.body));
}

TEST_CASE_FIXTURE(Lending, "a handover of another size than its loan ends the link") {
  const TextTransfer& received = receive();
  forbidden = true;
  send(text);
  serve_receiver();
  forth.bytes += text_of(bytes_of(FrameHeader{.kind = FrameKind::handover, .size = text.size() + 1, .tag = 1}));
  serve_receiver();
  CHECK(received.failed(Errc::protocol, "handed over another message"));
}
