// Lets a higher layer keep its own state on an object that does not know that layer.
#pragma once

#include <forward_list>
#include <memory>
#include <typeinfo>
#include <utility>

namespace rankmesh::detail {

/// Holds at most one object of each type.
class Attachments {
 public:
  /// The `T`, which the first call makes from `arguments`.
  template <class T, class... Arguments>
  T& get(Arguments&&... arguments) {
    for (const Entry& entry : entries_) {
      if (*entry.type == typeid(T)) {
        return *static_cast<T*>(entry.object.get());
      }
    }
    const auto made = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    entries_.push_front({&typeid(T), made});
    return *made;
  }

 private:
  struct Entry {
    const std::type_info* type;
    std::shared_ptr<void> object;
  };

  std::forward_list<Entry> entries_;
};

}  // namespace rankmesh::detail
