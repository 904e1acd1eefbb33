// What the core knows of encryption. The component `tls` provides it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <rankmesh/transport/concepts.hpp>

namespace rankmesh::detail {

/// One end of a connection, whose calls do not block.
struct ClearStream {
  std::function<IoResult(ConstBytes)> write;
  std::function<IoResult(Bytes)> read;
};

/// Its reads and writes follow the rules of a transport's. Nothing moves before the handshake is over.
class SecureStream {
 public:
  enum class Stage { shaking_hands, open, ended, refused };

  virtual ~SecureStream() = default;

  /// Goes as far as what has come allows. A read does so too.
  virtual Stage shake_hands() = 0;
  virtual IoResult write(ConstBytes head, ConstBytes body) = 0;
  virtual IoResult read(Bytes into) = 0;

  /// Empty unless the other end lacks the key, or the bytes were changed on the way.
  virtual const std::string& refusal() const noexcept = 0;
};

class Encryption {
 public:
  enum class End { dialling, accepting };

  /// Throws unless a key can be made of it.
  virtual void check_token(std::string_view token) const = 0;

  /// Both ends must have the same `token` and `purpose`. The latter is no secret, and tells connections apart.
  virtual std::unique_ptr<SecureStream> secure(ClearStream stream, End end, std::string_view token,
                                               std::string_view purpose) const = 0;

 protected:
  ~Encryption() = default;
};

}  // namespace rankmesh::detail
