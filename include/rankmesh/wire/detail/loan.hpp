// How a sender says where a message lies in its own memory, for the receiver to read from there.
//
// The sender can end a loan at any time, without asking. It keeps the loan's key in a word of its memory, and clears
// that before the message's bytes can change. The receiver reads the word after the bytes, in the same system call. So
// if it finds the key, the bytes are right, and came from that very process and not from one that has got its number
// since.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

/// Below this, two copies through a ring take less time than one by the kernel and the answer that must follow.
inline constexpr std::size_t least_loan_bytes = 128 * kibibyte;
/// Where ranks share cores, the two copies cannot overlap, and a message in a ring leaves the cache before it is read.
inline constexpr std::size_t least_crowded_loan_bytes = 32 * kibibyte;

struct Loan {
  std::uint64_t address = 0;
  std::uint64_t key_address = 0;
  std::uint64_t key = 0;  // 0 for no loan
};

}  // namespace rankmesh::detail
