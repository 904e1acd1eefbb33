// The protocols of two ranks, joined by a wire in memory, for a test to step by hand.
#pragma once

#include <deque>
#include <string>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>

#include "support/expect.hpp"

using namespace rankmesh::detail;

/// One direction. `room` is how many more bytes it will take.
struct Wire {
  std::string bytes;
  std::size_t room = ~std::size_t{0};
  std::size_t longest_write = ~std::size_t{0};
  rm::LinkState end = rm::LinkState::open;
  bool lagging = false;  // delivers a write, but counts its last byte only once this is false again
  bool owes_a_byte = false;
};

struct WireTransport {
  int rank() const { return own; }
  int size() const { return 2; }
  bool arm() { return true; }
  int descriptor() const { return -1; }
  bool close() { return true; }

  rm::IoResult write(int /*peer*/, rm::ConstBytes head, rm::ConstBytes body) {
    if (out->owes_a_byte) {
      out->owes_a_byte = out->lagging;
      return {out->lagging ? 0U : 1U};
    }
    out->owes_a_byte = out->lagging;
    const std::string taken = concat(text_of(head), text_of(body)).substr(0, std::min(out->room, out->longest_write));
    out->bytes += taken;
    out->room -= taken.size();
    return {taken.size() - (out->lagging ? 1 : 0)};
  }

  rm::IoResult read(int /*peer*/, rm::Bytes into) {
    const std::size_t count = in->bytes.copy(reinterpret_cast<char*>(into.data()), into.size());
    in->bytes.erase(0, count);
    return {count, count == 0 ? in->end : rm::LinkState::open};
  }

  PeerMemory* peer_memory() const noexcept { return memory; }

  int own;
  Wire* out;
  Wire* in;
  PeerMemory* memory = nullptr;
};

template <>
inline constexpr bool rankmesh::detail::offers_peer_memory<WireTransport> = true;

struct TextTransfer final : Listener {
  void completed(const FailurePtr& cause) noexcept override {
    ++completions;
    failure = cause;
  }
  bool succeeded() const { return completions == 1 && !failure; }
  bool failed(Errc code, std::string_view pattern) const {
    return completions == 1 && failure && failure->code == code && mentions(failure->text, pattern);
  }
  std::string text() const { return std::string(text_of(sink.buffer.bytes())); }

  int completions = 0;
  FailurePtr failure;
  std::string body;
  BufferSink sink;
  Send send;
  Receive receive;
};

/// Rank 0 sends and rank 1 receives. By default each link has the least credit, and the budget leaves room for one long
/// message.
struct TwoRanks {
  static constexpr std::size_t long_size = 3000;

  explicit TwoRanks(PeerMemory* memory = nullptr, std::size_t budget = 2 * least_credit)
      : sender(WireTransport{0, &forth, &back, memory}, budget),
        receiver(WireTransport{1, &back, &forth, memory}, budget) {
    sender.links()[1].outbox.raise_credit_limit(credit_per_peer(budget, 2));
    receiver.contexts().open(context);
  }

  TextTransfer& send(std::string body, std::uint64_t tag = 0) {
    TextTransfer& transfer = transfers.emplace_back();
    transfer.body = std::move(body);
    transfer.send = {.listener = &transfer, .peer = 1};
    FrameHeader header{.context = context.id, .tag = tag};
    sender.start(transfer.send, header, bytes_of_text(transfer.body));
    return transfer;
  }

  TextTransfer& receive(std::uint64_t tag = 0) {
    TextTransfer& transfer = transfers.emplace_back();
    transfer.receive.listener = &transfer;
    transfer.receive.key = {tag, context.id, Lane::messages};
    transfer.receive.context = &context;
    transfer.receive.source = 0;
    transfer.receive.sink = &transfer.sink;
    receiver.start(transfer.receive);
    return transfer;
  }

  void settle() {
    while (sender.poll_all() || receiver.poll_all()) {
    }
  }

  Wire forth;
  Wire back;
  Context context;
  std::deque<TextTransfer> transfers;
  Protocol sender;
  Protocol receiver;
  const std::string long_text = std::string(long_size, 'x') + "end";
};
