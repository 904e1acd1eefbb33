// Sets OpenSSL up for TLS 1.3 between two ends that share a token, and have no certificates.
//
// The token's hash is an external pre-shared key. Each handshake adds a new Diffie-Hellman secret to it, so a recording
// can be neither replayed, nor read by someone who learns the token later.
#pragma once

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

template <auto Free>
struct OpenSslDeleter {
  void operator()(auto* object) const noexcept { Free(object); }
};

using SslPtr = std::unique_ptr<SSL, OpenSslDeleter<&::SSL_free>>;

/// Empties this thread's queue of errors.
inline std::string take_openssl_error() {
  const char* const reason = ::ERR_reason_error_string(::ERR_get_error());
  ::ERR_clear_error();
  return reason != nullptr ? reason : "no reason is given";
}

inline void check_openssl(bool succeeded) {
  if (!succeeded) {
    throw Error(Errc::system, "cannot set up TLS: " + take_openssl_error());
  }
}

/// The key of one connection. The handshake covers its purpose too, so no connection can pass for another.
class TlsKey {
 public:
  TlsKey(std::string_view token, std::string_view purpose) : purpose_(purpose) {
    check_openssl(::EVP_Digest(token.data(), token.size(), key_.data(), nullptr, ::EVP_sha256(), nullptr) == 1);
  }

  TlsKey(const TlsKey&) = delete;

  /// It must not outlive this.
  SslPtr make_connection() {
    SslPtr connection(::SSL_new(&context()));
    check_openssl(connection != nullptr && ::SSL_set_ex_data(connection.get(), 0, this) == 1);
    return connection;
  }

 private:
  static SSL_CTX& context() {
    static SSL_CTX* const shared = [] {
      std::unique_ptr<SSL_CTX, OpenSslDeleter<&::SSL_CTX_free>> made(::SSL_CTX_new(::TLS_method()));
      check_openssl(made != nullptr && SSL_CTX_set_min_proto_version(made.get(), TLS1_3_VERSION) == 1 &&
                    ::SSL_CTX_set_ciphersuites(made.get(), "TLS_AES_128_GCM_SHA256") == 1);
      ::SSL_CTX_clear_options(made.get(), SSL_OP_ALLOW_NO_DHE_KEX);
      ::SSL_CTX_set_num_tickets(made.get(), 0);
      ::SSL_CTX_set_psk_use_session_callback(made.get(), &offer);
      ::SSL_CTX_set_psk_find_session_callback(made.get(), &look_up);
      SSL_CTX_set_read_ahead(made.get(), 1);
      ::SSL_CTX_set_default_read_buffer_len(made.get(), 128 * kibibyte);
      return made.release();
    }();
    return *shared;
  }

  static const TlsKey& of(const SSL* connection) noexcept {
    return *static_cast<const TlsKey*>(::SSL_get_ex_data(connection, 0));
  }

  static int offer(SSL* connection, const EVP_MD* /*digest*/, const unsigned char** name, std::size_t* size,
                   SSL_SESSION** session) noexcept {
    const TlsKey& key = of(connection);
    *name = reinterpret_cast<const unsigned char*>(key.purpose_.data());
    *size = key.purpose_.size();
    *session = key.make_session(connection);
    return *session != nullptr ? 1 : 0;
  }

  static int look_up(SSL* connection, const unsigned char* name, std::size_t size, SSL_SESSION** session) noexcept {
    const TlsKey& key = of(connection);
    const bool is_known = std::string_view(reinterpret_cast<const char*>(name), size) == key.purpose_;
    *session = is_known ? key.make_session(connection) : nullptr;
    return *session != nullptr ? 1 : 0;
  }

  SSL_SESSION* make_session(SSL* connection) const noexcept {
    constexpr std::array<unsigned char, 2> aes_128_gcm_sha256{0x13, 0x01};
    const SSL_CIPHER* const cipher = ::SSL_CIPHER_find(connection, aes_128_gcm_sha256.data());
    std::unique_ptr<SSL_SESSION, OpenSslDeleter<&::SSL_SESSION_free>> session(::SSL_SESSION_new());
    const bool is_made = cipher != nullptr && session != nullptr &&
                         ::SSL_SESSION_set1_master_key(session.get(), key_.data(), key_.size()) == 1 &&
                         ::SSL_SESSION_set_cipher(session.get(), cipher) == 1 &&
                         ::SSL_SESSION_set_protocol_version(session.get(), TLS1_3_VERSION) == 1;
    return is_made ? session.release() : nullptr;
  }

  std::array<unsigned char, SHA256_DIGEST_LENGTH> key_{};
  std::string purpose_;
};

}  // namespace rankmesh::detail
