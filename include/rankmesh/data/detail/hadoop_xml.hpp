// Reads the properties in one of Hadoop's XML configuration files.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/property_tree/ptree.hpp>
#include <boost/property_tree/xml_parser.hpp>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::data {

struct HadoopProperty {
  std::string name;
  std::string value;
  bool is_final = false;
  std::string place;  // the file
};

inline std::string read_whole_file(const std::filesystem::path& path) {
  const std::string action = concat("read ", path.native());
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  std::string bytes;
  std::array<char, BUFSIZ> block{};
  while (const ssize_t count = retry_interrupted([&] { return ::read(file.get(), block.data(), block.size()); })) {
    if (count < 0) {
      throw_system_error(action);
    }
    bytes.append(block.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

/// Converts text that starts with a byte-order mark, and gives a NUL if it is damaged. Not by iconv, whose header
/// conda replaces with one that needs a library.
inline std::string from_utf16(std::string_view bytes) {
  const std::size_t high = bytes.front() == '\xFF' ? 1 : 0;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes.at(at)); };
  try {
    std::u16string units;
    for (std::size_t at = 0; at < bytes.size(); at += 2) {
      units += static_cast<char16_t>(byte(at + high) << CHAR_BIT | byte(at + 1 - high));
    }
    return std::filesystem::path(units).string();
  } catch (const std::exception&) {
    return {'\0'};
  }
}

/// The file as UTF-8 with plain line feeds. XML is UTF-8, or UTF-16 behind a byte-order mark.
inline std::string read_xml_text(const std::filesystem::path& path) {
  std::string text = read_whole_file(path);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    text = from_utf16(text);
  }
  if (text.find('\0') != std::string::npos) {
    throw Error(Errc::invalid_argument,
                concat(path.native(), ": this is neither UTF-8 nor UTF-16 with a byte-order mark"));
  }
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "\r\n") != 0) {
      plain += text[at] == '\r' ? '\n' : text[at];
    }
  }
  return plain;
}

class HadoopXml {
 public:
  /// The properties of `path` and of what it includes, in order. Throws an error that names the file.
  static std::vector<HadoopProperty> read(const std::filesystem::path& path) {
    std::vector<HadoopProperty> properties;
    HadoopXml(path, 0, properties).read_document();
    return properties;
  }

 private:
  using Tree = boost::property_tree::ptree;
  using Node = Tree::value_type;

  static constexpr std::string_view attributes = "<xmlattr>";

  HadoopXml(std::filesystem::path path, int depth, std::vector<HadoopProperty>& properties)
      : path_(std::move(path)), depth_(depth), properties_(properties) {}

  /// Without a namespace's prefix.
  static std::string_view name_of(const Node& node) {
    return std::string_view(node.first).substr(node.first.find(':') + 1);
  }

  static const Node* child_of(const Node& parent, std::string_view name) {
    const auto child = std::find_if(parent.second.begin(), parent.second.end(),
                                    [&](const Node& node) { return name_of(node) == name; });
    return child != parent.second.end() ? &*child : nullptr;
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw Error(Errc::invalid_argument, concat(path_.native(), ": ", reason));
  }

  /// The text of a child element, or else that of an attribute.
  std::string field_of(const Node& node, std::string_view name) const {
    const Node* field = child_of(node, name);
    if (const Node* listed = child_of(node, attributes); field == nullptr && listed != nullptr) {
      field = child_of(*listed, name);
    }
    if (field == nullptr) {
      return {};
    }
    for (const Node& part : field->second) {
      if (part.first != attributes) {
        refuse(concat("a <", name, "> holds the element <", name_of(part), ">, where text belongs"));
      }
    }
    return std::string(trim_blanks(field->second.data()));
  }

  void read_document() {
    namespace xml = boost::property_tree::xml_parser;
    const std::string text = read_xml_text(path_);
    if (text.find("<!ENTITY") < text.find("<configuration")) {
      refuse("entities from a DOCTYPE are not supported; use ${name} or xi:include");
    }
    Tree document;
    try {
      std::istringstream stream(text);
      xml::read_xml(stream, document, xml::no_comments);
    } catch (const xml::xml_parser_error& error) {
      throw Error(Errc::invalid_argument,
                  concat(path_.native(), ":", error.line(), ": this is not well-formed XML: ", error.message()));
    }
    if (document.empty()) {
      refuse("the file is empty; expected a <configuration> element");
    }
    const Node& root = document.front();
    if (document.size() > 1 || (name_of(root) != "configuration" && (depth_ == 0 || name_of(root) != "property"))) {
      refuse("expected one <configuration> element, and nothing beside it");
    }
    read_element(root);
  }

  void read_children(const Node& parent) {
    for (const Node& child : parent.second) {
      read_element(child);
    }
  }

  void read_element(const Node& node) {
    const std::string_view name = name_of(node);
    if (name == "configuration") {
      read_children(node);
    } else if (name == "include") {
      read_include(node);
    } else if (name == "property") {
      read_property(node);
    }
  }

  /// The parser takes any closing tag for the innermost element's, so one in the wrong place shows only as nesting.
  void read_property(const Node& node) {
    HadoopProperty property{field_of(node, "name"), field_of(node, "value"), field_of(node, "final") == "true", path_};
    if (property.name.empty() && !property.value.empty()) {
      refuse("a <property> has a <value>, but no <name>");
    }
    if (child_of(node, "property") != nullptr) {
      refuse(concat("the <property> ", property.name, " holds another"));
    }
    properties_.push_back(std::move(property));
  }

  void read_include(const Node& node) {
    constexpr int deepest = 16;
    if (depth_ == deepest) {
      refuse("the files include each other");
    }
    constexpr std::string_view scheme = "file://";
    const std::string href = field_of(node, "href");
    const std::filesystem::path included =
        path_.parent_path() / href.substr(href.starts_with(scheme) ? scheme.size() : 0);
    if (std::error_code error; std::filesystem::is_regular_file(included, error)) {
      HadoopXml(included, depth_ + 1, properties_).read_document();
    } else if (const Node* fallback = child_of(node, "fallback")) {
      read_children(*fallback);
    } else {
      refuse(concat("it includes \"", href, "\", which is not a local file"));
    }
  }

  std::filesystem::path path_;
  int depth_;
  std::vector<HadoopProperty>& properties_;
};

}  // namespace rankmesh::detail::data
