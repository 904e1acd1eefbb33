// The receiver's side of credit: how much each peer has sent unasked, and when to lend that to it again.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/budget.hpp>

namespace rankmesh::detail {

class CreditAccounts {
 public:
  CreditAccounts(std::size_t budget, int ranks)
      : limit_(credit_per_peer(budget, ranks)), accounts_(static_cast<std::size_t>(ranks)) {}

  std::size_t limit() const noexcept { return limit_; }

  /// Counts a message that has come. False if the peer had no credit for it.
  bool charge(int peer, std::size_t body_size) noexcept {
    return (account(peer).used += cost_of_message(body_size)) <= limit_;
  }

  /// Counts a message that has left the buffer, and gives the credit to send back now. That is mostly none.
  std::size_t refund(int peer, std::size_t body_size) noexcept {
    Account& own = account(peer);
    own.owed += cost_of_message(body_size);
    if (own.owed < limit_ / 4) {
      return 0;
    }
    own.used -= own.owed;
    return std::exchange(own.owed, 0);
  }

 private:
  struct Account {
    std::size_t used = 0;
    std::size_t owed = 0;  // the part of that whose messages are gone
  };

  Account& account(int peer) noexcept { return accounts_[static_cast<std::size_t>(peer)]; }

  std::size_t limit_;
  std::vector<Account> accounts_;
};

}  // namespace rankmesh::detail
