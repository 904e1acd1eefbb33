// The protocol between two ranks, stepped by hand over a wire in memory: credit, offers, endings and bad frames.
#include <doctest/doctest.h>

#include "mesh/two_ranks.hpp"

TEST_CASE_FIXTURE(TwoRanks, "a short message is one frame, and needs no answer") {
  CHECK(send("hello").succeeded());
  CHECK(forth.bytes.size() == sizeof(FrameHeader) + 5);
  settle();
  CHECK(receive().text() == "hello");
  CHECK(back.bytes.empty());
}

TEST_CASE_FIXTURE(TwoRanks, "a receive can come at any byte of its message") {
  for (std::size_t cut = 0; cut <= sizeof(FrameHeader) + 5; ++cut) {
    forth.room = cut;
    const std::string text = concat(10'000 + cut);
    const TextTransfer& sent = send(text);
    settle();
    const TextTransfer& received = receive();
    forth.room = mebibyte;
    settle();
    CHECK((sent.succeeded() && received.succeeded() && received.text() == text));
  }
}

TEST_CASE_FIXTURE(TwoRanks, "credit runs out, and comes back as messages are received") {
  const std::size_t on_credit = least_credit / cost_of_message(0);
  for (std::size_t count = 0; count < on_credit; ++count) {
    CHECK(send("").succeeded());
  }
  const TextTransfer& offered = send("");
  settle();
  CHECK(offered.completions == 0);
  for (std::size_t count = 0; count <= on_credit; ++count) {
    const TextTransfer& received = receive();
    settle();
    CHECK(received.succeeded());
  }
  CHECK(offered.succeeded());
  CHECK(send("").succeeded());
}

TEST_CASE_FIXTURE(TwoRanks, "offers are buffered as far as the budget goes, and a receive frees the room") {
  const TextTransfer& first = send(long_text, 1);
  const TextTransfer& second = send(long_text, 2);
  CHECK(forth.bytes.size() == 2 * sizeof(FrameHeader));
  settle();
  CHECK(receiver.mailbox().buffer_offers());
  settle();
  CHECK((first.succeeded() && second.completions == 0));
  CHECK_FALSE(receiver.mailbox().buffer_offers());
  CHECK(receive(1).text() == long_text);
  CHECK(receiver.mailbox().buffer_offers());
  settle();
  CHECK(second.succeeded());
}

TEST_CASE_FIXTURE(TwoRanks, "a short message passes between the chunks of a long one") {
  const TextTransfer& long_receive = receive(1);
  const TextTransfer& short_receive = receive(2);
  forth.room = kibibyte;
  const TextTransfer& long_send = send(std::string(2 * max_chunk_bytes, 'x'), 1);
  settle();
  send("urgent", 2);
  forth.room = max_chunk_bytes + kibibyte;
  settle();
  CHECK((short_receive.succeeded() && long_receive.completions == 0));
  forth.room = 2 * max_chunk_bytes;
  settle();
  CHECK((long_receive.succeeded() && long_receive.text() == long_send.body));
}

TEST_CASE_FIXTURE(TwoRanks, "a send can be withdrawn until its first byte has left") {
  forth.room = 1;
  TextTransfer& begun = send("begun");
  TextTransfer& queued = send("withdrawn");
  send("last");
  CHECK_FALSE(sender.links()[1].outbox.withdraw(begun.send));
  CHECK(sender.links()[1].outbox.withdraw(queued.send));
  forth.room = mebibyte;
  settle();
  CHECK(receive().text() == "begun");
  CHECK(receive().text() == "last");
}

TEST_CASE_FIXTURE(TwoRanks, "an offer for a dropped communicator is declined") {
  const TextTransfer& before = send(long_text);
  settle();
  receiver.contexts().drop(context);
  const TextTransfer& after = send(long_text);
  settle();
  CHECK((before.succeeded() && after.succeeded()));
}

TEST_CASE_FIXTURE(TwoRanks, "a stream that ends within a message fails its receive, and keeps the whole ones") {
  send("whole", 1);
  const TextTransfer& torn = receive(2);
  send("torn", 2);
  forth.bytes.pop_back();
  forth.end = rm::LinkState::lost;
  settle();
  CHECK(torn.failed(Errc::peer_lost, "rank 0 died"));
  CHECK(receive(1).text() == "whole");
  CHECK(receive(1).failed(Errc::peer_lost, "rank 0 died"));
}

TEST_CASE_FIXTURE(TwoRanks, "an offer of more than the host can hold fails its receive, and nothing is allocated") {
  ValueSink<std::string> text;
  TextTransfer& attempt = receive();
  attempt.receive.sink = &text;
  const FrameHeader offer{.kind = FrameKind::offer, .context = context.id, .size = max_message_bytes};
  forth.bytes = text_of(bytes_of(offer));
  settle();
  CHECK(attempt.failed(Errc::truncated, "claims 1099511627776 bytes, and this host has"));
  CHECK(text.take().capacity() < kibibyte);
}

TEST_CASE_FIXTURE(TwoRanks, "a revocation ends a send that waits for its receiver, and every later one") {
  Context attempt;
  sender.contexts().open(attempt);
  attempt.members = {{0, attempt.id}, {1, context.id}};
  attempt.attempts = {attempt.id};
  TextTransfer& waiting = send(long_text);
  waiting.send.context = &attempt;
  receiver.contexts().revoke(std::span(attempt.members).first(1), 1, "the task failed");
  sender.poll_all();
  CHECK(waiting.failed(Errc::cancelled, "the task failed"));

  TextTransfer later;
  later.send = {.listener = &later, .peer = 1, .context = &attempt};
  FrameHeader header;
  sender.start(later.send, header, {});
  CHECK(later.failed(Errc::cancelled, "the task failed"));
}

TEST_CASE_FIXTURE(TwoRanks, "goodbye waits for the sends") {
  send(long_text);
  settle();
  CHECK(sender.say_goodbye() == 1);
  const TextTransfer& received = receive();
  settle();
  CHECK(sender.say_goodbye() == -1);
  settle();
  CHECK(received.succeeded());
  CHECK(receive().failed(Errc::peer_lost, "rank 0 has finished"));
}

TEST_CASE_FIXTURE(TwoRanks, "an abort finishes the frame that is half written, and then says why") {
  forth.room = 10;
  const TextTransfer& sent = send("half");
  sender.abort("out of cheese");
  CHECK(sent.failed(Errc::closed, "out of cheese"));
  forth.room = mebibyte;
  settle();
  CHECK(receive(1).failed(Errc::peer_lost, "rank 0 failed: out of cheese"));
}

TEST_CASE_FIXTURE(TwoRanks, "an abort says why at once, although the transport takes a few bytes at a time") {
  forth.longest_write = 3;
  sender.abort("out of cheese");
  forth.end = rm::LinkState::lost;
  receiver.poll_all();
  CHECK(receive().failed(Errc::peer_lost, "rank 0 failed: out of cheese"));
}

TEST_CASE("a frame that no rank would send fails the link, and the peer is told") {
  const auto refuses = [](const FrameHeader& header, std::string_view pattern) {
    TwoRanks ranks;
    const TextTransfer& waiting = ranks.receive(1);
    ranks.forth.bytes = text_of(bytes_of(header));
    ranks.settle();
    CHECK(waiting.failed(Errc::protocol, pattern));
    CHECK(ranks.send("").failed(Errc::peer_lost, pattern));
  };
  refuses({}, "kind 0");
  refuses({.kind = FrameKind::message, .size = ~std::uint64_t{0}}, "cannot be");
  refuses({.kind = FrameKind::message, .size = least_credit}, "more than its credit");
  refuses({.kind = FrameKind::chunk, .size = 1, .tag = 1}, "no granted message");
  refuses({.kind = FrameKind::grant, .tag = 1}, "an offer that was not made");
}

TEST_CASE_FIXTURE(TwoRanks, "an offer may be granted before it counts as written") {
  forth.lagging = true;
  const TextTransfer& receiving = receive();
  const TextTransfer& sending = send(long_text);
  settle();
  forth.lagging = false;
  settle();
  CHECK(sending.succeeded());
  CHECK(receiving.text() == long_text);
}

TEST_CASE_FIXTURE(TwoRanks, "a receiver may say goodbye before its last message counts as written") {
  forth.lagging = true;
  const TextTransfer& receiving = receive();
  const TextTransfer& sending = send("hello");
  settle();
  CHECK(receiving.succeeded());
  receiver.say_goodbye();
  settle();
  forth.lagging = false;
  settle();
  CHECK(sending.succeeded());
}

TEST_CASE_FIXTURE(TwoRanks, "a receive can give its message back at any byte, and the next gets it whole") {
  for (const std::string& text : {std::string("hello"), long_text}) {
    for (std::size_t cut = sizeof(FrameHeader); cut <= 2 * sizeof(FrameHeader) + text.size(); cut += 1 + cut / 100) {
      TextTransfer& first = receive();
      forth.room = cut;
      const TextTransfer& sent = send(text);
      settle();
      REQUIRE(receiver.mailbox().put_back(first.receive));
      std::ranges::fill(first.sink.buffer.bytes(), std::byte{0});
      forth.room = mebibyte;
      settle();
      const TextTransfer& second = receive();
      settle();
      CHECK((sent.succeeded() && second.succeeded() && second.text() == text));
    }
  }
}

TEST_CASE_FIXTURE(TwoRanks, "messages that are given back keep their order, and go to a receive that is waiting") {
  std::vector<TextTransfer*> taken;
  for (const char* text : {"a", "b", "c"}) {
    taken.push_back(&receive());
    send(text);
  }
  send("d");
  settle();
  for (const std::size_t index : {1U, 2U, 0U}) {
    REQUIRE(receiver.mailbox().put_back(taken[index]->receive));
  }
  for (const char* text : {"a", "b", "c"}) {
    CHECK(receive().text() == text);
  }
  TextTransfer& last = receive();
  const TextTransfer& waiting = receive();
  REQUIRE(receiver.mailbox().put_back(last.receive));
  CHECK((waiting.succeeded() && waiting.text() == "d"));
}
