// What an HDFS client needs from a Hadoop installation's configuration.
#pragma once

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/data/detail/hadoop_xml.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

struct HdfsSettings {
  std::string default_fs{};                    ///< `fs.defaultFS`, or empty
  std::int64_t block_size = 134217728;         ///< `dfs.blocksize`, in bytes
  std::map<std::string, std::string> extra{};  ///< every property of the extra file

  bool operator==(const HdfsSettings&) const = default;
};

namespace detail::data {

/// The properties of several files, merged by Hadoop's rules.
class HadoopConfiguration {
 public:
  static constexpr const char* default_fs = "fs.defaultFS";
  static constexpr const char* block_size = "dfs.blocksize";

  /// A property replaces an earlier one that is not final; an empty one does not. Gives those that took effect.
  std::map<std::string, std::string> add(const std::filesystem::path& file) {
    // Within a file, the current name wins over the old one wherever it stands.
    const std::vector<HadoopProperty> all = HadoopXml::read(file);
    const auto has_old_name = [](const HadoopProperty& one) { return current_name(one.name) != one.name; };
    std::vector<HadoopProperty> added;
    std::ranges::copy_if(all, std::back_inserter(added), has_old_name);
    std::ranges::remove_copy_if(all, std::back_inserter(added), has_old_name);
    std::map<std::string, std::string> taken;
    for (HadoopProperty& property : added) {
      const std::string name = current_name(property.name);
      HadoopProperty& earlier = properties_[name];
      if (earlier.is_final && earlier.value != property.value) {
        log_message(LogLevel::warning, concat(property.place, ": ", property.name, " is ignored, since ", earlier.place,
                                              " makes it final"));
      } else if (!property.value.empty()) {
        property.is_final = property.is_final || earlier.is_final;
        taken[name] = property.value;
        earlier = std::move(property);
      } else if (property.is_final) {
        earlier.is_final = true;
        earlier.place = property.place;
      }
    }
    return taken;
  }

  /// The property, with each `${other.property}`, `${user.name}` and `${env.VARIABLE}` in its value replaced.
  std::optional<HadoopProperty> find(const std::string& name) const {
    constexpr int most_replacements = 64;
    const auto found = properties_.find(name);
    if (found == properties_.end() || found->second.value.empty()) {
      return std::nullopt;
    }
    HadoopProperty property = found->second;
    for (int replaced = 0;; ++replaced) {
      const std::size_t start = property.value.rfind("${");
      const std::size_t end = property.value.find('}', start);
      if (end == std::string::npos) {
        return property;
      }
      const std::string variable = property.value.substr(start + 2, end - start - 2);
      const std::optional<std::string> value = value_of(variable);
      if (!value || replaced == most_replacements) {
        throw Error(Errc::invalid_argument, concat(property.place, ": ", property.name, " uses ${", variable,
                                                   "}, which ", value ? "refers to itself" : "is not set"));
      }
      property.value.replace(start, end + 1 - start, *value);
    }
  }

 private:
  static std::string current_name(const std::string& name) {
    if (name == "fs.default.name") {
      return default_fs;
    }
    return name == "dfs.block.size" ? block_size : name;
  }

  /// Those of Java's system properties that Hadoop's own files use.
  static std::optional<std::string> java_property(const std::string& name) {
    if (name == "java.io.tmpdir") {
      return "/tmp";
    }
    if (name != "user.name" && name != "user.home") {
      return std::nullopt;
    }
    constexpr std::size_t longest_entry = 16384;
    std::array<char, longest_entry> texts{};
    passwd entry{};
    passwd* user = nullptr;
    ::getpwuid_r(::getuid(), &entry, texts.data(), texts.size(), &user);
    if (user == nullptr) {
      return environment_variable(name == "user.name" ? "USER" : "HOME");
    }
    return name == "user.name" ? user->pw_name : user->pw_dir;
  }

  std::optional<std::string> value_of(const std::string& variable) const {
    constexpr std::string_view prefix = "env.";
    if (std::optional<std::string> value = java_property(variable)) {
      return value;
    }
    if (!variable.starts_with(prefix)) {
      const auto found = properties_.find(current_name(variable));
      return found == properties_.end() ? std::nullopt : std::optional(found->second.value);
    }
    // A default follows as in a shell: NAME:-default or NAME-default.
    const std::string name = variable.substr(prefix.size(), variable.find_first_of(":-") - prefix.size());
    const std::optional<std::string> value = environment_variable(name.c_str());
    const std::size_t dash = variable.find('-');
    return value || dash == std::string::npos ? value : variable.substr(dash + 1);
  }

  std::map<std::string, HadoopProperty> properties_;
};

inline std::int64_t parse_block_size(const HadoopProperty& property) {
  constexpr std::array<Unit, 7> units{
      {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}, {"t", 0x1p40}, {"p", 0x1p50}, {"e", 0x1p60}}};
  constexpr double too_large = 0x1p63;
  const std::optional<double> bytes = parse_quantity(property.value, units);
  const bool whole = property.value.find_first_not_of("0123456789") >= property.value.size() - 1;
  if (!bytes || *bytes < 1 || *bytes >= too_large || !whole) {
    throw_bad_setting(concat(property.place, ": ", property.name), property.value,
                      "a whole number of bytes above 0, or one followed by k, m, g, t, p or e, such as 128m");
  }
  return static_cast<std::int64_t>(*bytes);
}

}  // namespace detail::data

/// Reads `core-site.xml` and `hdfs-site.xml`, as far as `folder` has them, and then `extra_file`. Either path may be
/// empty. Throws `Errc::invalid_argument` for a broken file, and `Errc::system` for one that cannot be read.
inline HdfsSettings read_hdfs_settings(const std::filesystem::path& folder,
                                       const std::filesystem::path& extra_file = {}) {
  using detail::data::HadoopConfiguration;
  HadoopConfiguration configuration;
  if (!folder.empty()) {
    std::error_code error;
    if (!std::filesystem::is_directory(folder, error)) {
      detail::throw_system_error(detail::concat("read Hadoop's configuration (HADOOP_CONF_DIR) in ", folder.native()),
                                 error ? error.value() : ENOTDIR);
    }
    for (const char* name : {"core-site.xml", "hdfs-site.xml"}) {
      if (std::filesystem::symlink_status(folder / name, error).type() != std::filesystem::file_type::not_found) {
        configuration.add(folder / name);
      }
    }
  }
  HdfsSettings settings;
  if (!extra_file.empty()) {
    settings.extra = configuration.add(extra_file);
  }
  if (const auto property = configuration.find(HadoopConfiguration::default_fs)) {
    settings.default_fs = property->value;
  }
  if (const auto property = configuration.find(HadoopConfiguration::block_size)) {
    settings.block_size = detail::data::parse_block_size(*property);
  }
  return settings;
}

/// The same for `HADOOP_CONF_DIR` and `RANKMESH_HDFS_EXTRA_CONF`. These are the settings that `hdfs://` URLs get.
inline HdfsSettings read_hdfs_settings() {
  return read_hdfs_settings(detail::environment_variable("HADOOP_CONF_DIR").value_or(""),
                            detail::environment_variable("RANKMESH_HDFS_EXTRA_CONF").value_or(""));
}

}  // namespace rankmesh
