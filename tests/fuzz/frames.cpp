// Feeds a rank with sends and receives in progress any bytes as its peer's stream. Each must end exactly once.
#include <array>
#include <string>
#include <vector>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>

#include "input.hpp"

namespace {

struct Playback {
  static int rank() { return 0; }
  static int size() { return 2; }
  static bool arm() { return true; }
  static int descriptor() { return -1; }
  static bool close() { return true; }

  IoResult write(int /*peer*/, ConstBytes head, ConstBytes body) const {
    return {std::min(head.size() + body.size(), 40 * fragment)};
  }

  IoResult read(int /*peer*/, Bytes into) {
    const ConstBytes taken = take_front(stream, std::min(into.size(), fragment));
    copy_bytes(into.data(), taken);
    return {taken.size(), taken.empty() ? LinkState::lost : LinkState::open};
  }

  ConstBytes stream;
  std::size_t fragment;
};

/// Stands for a container. How much a real one may take depends on the host.
struct BoundedSink final : Sink {
  Bytes prepare(std::size_t size) override {
    if (size > mebibyte) {
      throw Error(Errc::truncated, "no room");
    }
    bytes.resize(size);
    return bytes;
  }

  std::vector<std::byte> bytes;
};

struct Counted final : Listener {
  void completed(const FailurePtr& /*failure*/) noexcept override { ++completions; }

  int completions = 0;
  Send send;
  Receive receive;
  BoundedSink sink;
};

}  // namespace

void fuzz_frames(ConstBytes input) {
  const std::size_t fragment = 1 + take_choice(input);
  const std::string body(3 * least_credit, 'x');
  std::array<Counted, 8> operations;
  Context context{.members = {{0, 0}, {1, 0}},
                  .deaths_reported = {},
                  .attempts = {0},
                  .revoked = {},
                  .departures = {},
                  .collective_log = {}};
  CollectiveLog::Entry barrier{.signature = {.call = CallKind::barrier}};
  Protocol board(Playback{input, fragment}, 4 * least_credit);
  board.contexts().open(context);
  board.contexts().begin_collective(context, barrier);
  const auto start = [&](std::size_t index) {
    Counted& operation = operations.at(index);
    if (index % 4 == 0) {
      operation.send = {.listener = &operation, .peer = 1, .context = &context};
      FrameHeader header;
      board.start(operation.send, header, bytes_of_text(body));
      return;
    }
    operation.receive.listener = &operation;
    operation.receive.context = &context;
    operation.receive.key = {index % 2, 0, index % 4 == 3 ? Lane::collectives : Lane::messages};
    operation.receive.source = index % 4 == 2 ? any_source : 1;
    operation.receive.sink = &operation.sink;
    board.start(operation.receive);
  };
  for (std::size_t index = 0; index < operations.size(); ++index) {
    start(index);
    if (index >= operations.size() / 2) {
      board.poll(1);
      board.mailbox().buffer_offers();
    }
  }
  while (board.poll_all() || board.mailbox().buffer_offers()) {
  }
  for (const Counted& operation : operations) {
    insist(operation.completions == 1);
  }
}
