// How the root tells the other ranks that a call is over, and gives them its results.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/core/roster.hpp>
#include <rankmesh/mesh/detail/group/side_delivery.hpp>

namespace rankmesh::detail {

inline SideDelivery::Message encode_exit(const FarmVerdict& verdict) {
  const auto message = std::make_shared<ByteBuffer>();
  encode(*message, FarmTag::of<"EXIT">);
  encode(*message, verdict);
  return message;
}

/// For a call that ends early. It does not wait.
inline void post_verdict(const SideChannel& channel, const FarmState& farm, const FarmVerdict& verdict) {
  const SideDelivery::Message message = encode_exit(verdict);
  for (int rank = 1; rank < farm.layout.ranks(); ++rank) {
    channel.post(rank, message->bytes());
  }
}

/// Waits only for the ranks that are ready, and only while they go on taking what is sent. The others find their copy
/// when they come back, and the next call does not wait for them either.
inline asio::awaitable<void> deliver_outcome(const SideChannel& channel, FarmState& farm, const Roster& roster,
                                             const FarmOutcome& outcome) {
  std::vector<SideDelivery::Message> messages(1, encode_exit(outcome.verdict));
  if (outcome.verdict.results_follow) {
    messages.push_back(outcome.results);
  }
  FarmHistory& history = farm.history;
  history.stuck_ranks.clear();
  history.absent_ranks.clear();
  std::erase_if(history.deliveries, [](const std::shared_ptr<SideDelivery>& earlier) { return earlier->is_over(); });

  const auto delivery = std::make_shared<SideDelivery>(channel, messages);
  for (int rank = 1; rank < farm.layout.ranks(); ++rank) {
    const RankState state = roster.state(rank);
    if (state == RankState::ready) {
      delivery->send_to(channel, rank);
    } else if (state != RankState::gone) {
      (state == RankState::absent ? history.absent_ranks : history.stuck_ranks).push_back(rank);
      for (const SideDelivery::Message& message : messages) {
        channel.post(rank, message->bytes());
      }
    }
  }
  co_await delivery->wait(channel, longest_silence(farm.options));
  if (!delivery->is_over()) {
    const std::vector<int> unreached = delivery->unreached_ranks();
    history.absent_ranks.insert(history.absent_ranks.end(), unreached.begin(), unreached.end());
    history.deliveries.push_back(delivery);
  }
}

}  // namespace rankmesh::detail
