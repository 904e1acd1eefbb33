// One TLS connection over any stream that does not block.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/transport/detail/encryption.hpp>
#include <rankmesh/transport/detail/tls/session.hpp>

namespace rankmesh::detail {

/// OpenSSL writes its records to a buffer here, so that several leave in one system call.
class TlsStream final : public SecureStream {
 public:
  TlsStream(ClearStream clear, Encryption::End end, std::string_view token, std::string_view purpose)
      : clear_(std::move(clear)), key_(token, purpose), connection_(key_.make_connection()) {
    BIO* const records = ::BIO_new(&record_method());
    check_openssl(records != nullptr);
    ::BIO_set_data(records, this);
    ::BIO_set_init(records, 1);
    ::SSL_set_bio(connection_.get(), records, records);
    if (end == Encryption::End::dialling) {
      ::SSL_set_verify(connection_.get(), SSL_VERIFY_PEER, nullptr);  // with nobody to trust, no certificate passes
      ::SSL_set_connect_state(connection_.get());
    } else {
      ::SSL_set_accept_state(connection_.get());
    }
  }

  Stage shake_hands() override {
    if (stage_ == Stage::shaking_hands) {
      ::ERR_clear_error();
      const int result = ::SSL_do_handshake(connection_.get());
      if (result != 1) {
        note_stop(result);
      } else if (::SSL_session_reused(connection_.get()) == 1) {
        stage_ = Stage::open;
      } else {
        refuse("the key was not used");
      }
      flush();
    }
    return stage_;
  }

  /// Records that the stream has yet to take go nowhere while this rank computes. So the last byte in them is not
  /// counted as written until they have left, which keeps the sender waiting for it.
  IoResult write(ConstBytes head, ConstBytes body) override {
    if (stage_ != Stage::open) {
      return {0, LinkState::lost};
    }
    const std::size_t total = head.size() + body.size();
    while (flush()) {
      if (std::exchange(owes_a_byte_, false)) {
        take_front(head.empty() ? body : head, 1);
      }
      if (head.empty() && body.empty()) {
        return {total};
      }
      seal(head, body);
      owes_a_byte_ = true;
    }
    const std::size_t taken = total - head.size() - body.size();
    return {taken, taken == 0 && is_broken_ ? LinkState::lost : LinkState::open};
  }

  IoResult read(Bytes into) override {
    std::size_t count = 0;
    if (shake_hands() == Stage::open) {
      ::ERR_clear_error();
      if (::SSL_read_ex(connection_.get(), into.data(), into.size(), &count) != 1) {
        note_stop(0);
      }
    }
    return {count, stage_ == Stage::ended     ? clear_state_
                   : stage_ == Stage::refused ? LinkState::lost
                                              : LinkState::open};
  }

  const std::string& refusal() const noexcept override { return refusal_; }

 private:
  static constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;
  static constexpr std::size_t batch_bytes = 4 * record_bytes;
  // RFC 8446, section 5.5, allows one key 2^24.5 records.
  static constexpr std::uint64_t records_per_key = std::uint64_t{1} << 23;

  static const BIO_METHOD& record_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* const made = ::BIO_meth_new(::BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "rankmesh");
      check_openssl(made != nullptr);
      ::BIO_meth_set_write_ex(made, &keep_record);
      ::BIO_meth_set_read_ex(made, &fetch_records);
      ::BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return *method;
  }

  static int keep_record(BIO* records, const char* bytes, std::size_t size, std::size_t* kept) noexcept try {
    static_cast<TlsStream*>(::BIO_get_data(records))->unsent_.append(std::as_bytes(std::span(bytes, size)));
    *kept = size;
    return 1;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  static int fetch_records(BIO* records, char* into, std::size_t size, std::size_t* fetched) noexcept try {
    auto& self = *static_cast<TlsStream*>(::BIO_get_data(records));
    BIO_clear_retry_flags(records);
    const IoResult result = self.clear_.read(std::as_writable_bytes(std::span(into, size)));
    *fetched = result.bytes;
    self.clear_state_ = result.state;
    if (result.bytes == 0 && result.state == LinkState::open) {
      BIO_set_retry_read(records);
    }
    return result.bytes > 0 ? 1 : 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  /// Encrypts a batch from the start of `head` and `body`, and drops all but its last byte from them.
  void seal(ConstBytes& head, ConstBytes& body) {
    const std::size_t size = std::min(head.size() + body.size(), batch_bytes);
    const ConstBytes first = slice(head, 0, size);
    ConstBytes second = slice(body, 0, size - first.size());
    if (first.size() < record_bytes && !first.empty() && !second.empty()) {
      std::array<std::byte, record_bytes> joined;
      const ConstBytes start = take_front(second, record_bytes - first.size());
      copy_bytes(joined.data(), first);
      copy_bytes(joined.data() + first.size(), start);
      encrypt(std::span(joined).first(first.size() + start.size()));
    } else {
      encrypt(first);
    }
    encrypt(second);
    take_front(body, size - 1 - take_front(head, size - 1).size());
  }

  void encrypt(ConstBytes bytes) {
    if (bytes.empty()) {
      return;
    }
    records_ += bytes.size() / record_bytes + 1;
    if (records_ >= records_per_key && ::SSL_key_update(connection_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1) {
      records_ = 0;
    }
    std::size_t written = 0;
    is_broken_ = is_broken_ || ::SSL_write_ex(connection_.get(), bytes.data(), bytes.size(), &written) != 1;
  }

  /// True if nothing is left to send.
  bool flush() {
    while (!is_broken_ && sent_ < unsent_.size()) {
      const IoResult result = clear_.write(unsent_.bytes().subspan(sent_));
      is_broken_ = result.state != LinkState::open;
      if (result.bytes == 0) {
        return false;
      }
      sent_ += result.bytes;
    }
    unsent_.reset();
    sent_ = 0;
    return !is_broken_;
  }

  /// The mesh has a goodbye of its own, so a stream that just ends is no sign of an attack.
  void note_stop(int result) {
    if (clear_state_ != LinkState::open) {
      ::ERR_clear_error();
      stage_ = Stage::ended;
    } else if (::SSL_get_error(connection_.get(), result) != SSL_ERROR_WANT_READ) {
      refuse(take_openssl_error());
    }
  }

  /// OpenSSL has written an alert, which tells the other end.
  void refuse(std::string reason) {
    stage_ = Stage::refused;
    refusal_ = std::move(reason);
    flush();
  }

  ClearStream clear_;
  LinkState clear_state_ = LinkState::open;
  TlsKey key_;
  ByteBuffer unsent_;
  std::size_t sent_ = 0;  // of that
  SslPtr connection_;
  Stage stage_ = Stage::shaking_hands;
  std::string refusal_;
  std::uint64_t records_ = 0;  // under the current key, at most
  bool owes_a_byte_ = false;
  bool is_broken_ = false;
};

class TlsEncryption final : public Encryption {
 public:
  void check_token(std::string_view token) const override {
    constexpr std::size_t least_bytes = 16;
    if (token.size() < least_bytes) {
      throw Error(Errc::invalid_argument,
                  concat("TLS needs a RANKMESH_TOKEN of at least ", least_bytes, " bytes, and ",
                         token.empty() ? "there is none" : concat("this one has ", token.size()),
                         "; give every rank the same output of `openssl rand -hex 32`"));
    }
  }

  std::unique_ptr<SecureStream> secure(ClearStream stream, End end, std::string_view token,
                                       std::string_view purpose) const override {
    return std::make_unique<TlsStream>(std::move(stream), end, token, purpose);
  }
};

inline constexpr TlsEncryption tls_encryption;

}  // namespace rankmesh::detail
