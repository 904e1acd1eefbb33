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
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Boost.PropertyTree's parser. Its read_xml accepts any closing tag for any element, and keeps no line numbers.
#include <boost/property_tree/detail/rapidxml.hpp>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::data {

struct HadoopProperty {
  std::string name;
  std::string value;
  bool is_final = false;
  std::string place;  // the file and line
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
  /// The properties of `path` and of what it includes, in order. Throws an error that names the file and line.
  static std::vector<HadoopProperty> read(const std::filesystem::path& path) {
    std::vector<HadoopProperty> properties;
    HadoopXml(path, 0, properties).read_document();
    return properties;
  }

 private:
  using Node = boost::property_tree::detail::rapidxml::xml_node<>;

  HadoopXml(const std::filesystem::path& path, int depth, std::vector<HadoopProperty>& properties)
      : path_(path), depth_(depth), text_(read_xml_text(path)), parsed_text_(text_), properties_(properties) {}

  /// Without a namespace's prefix, and empty for text.
  static std::string_view name_of(const Node& node) {
    const std::string_view name(node.name(), node.name_size());
    return name.substr(name.find(':') + 1);
  }

  static const Node* child_of(const Node& parent, std::string_view name) {
    const Node* child = parent.first_node();
    while (child != nullptr && name_of(*child) != name) {
      child = child->next_sibling();
    }
    return child;
  }

  std::string place_of(const char* at) const {
    const std::ptrdiff_t offset = std::min(at - parsed_text_.data(), std::ssize(text_));
    return concat(path_.native(), ":", 1 + std::count(text_.begin(), text_.begin() + offset, '\n'));
  }

  [[noreturn]] void refuse(const char* at, std::string_view reason) const {
    throw Error(Errc::invalid_argument, concat(place_of(at), ": ", reason));
  }

  /// The text of a child element, which comments and CDATA may have cut into parts, or else that of an attribute.
  std::string field_of(const Node& node, const char* name) const {
    std::string text;
    if (const Node* field = child_of(node, name)) {
      for (const Node* part = field->first_node(); part != nullptr; part = part->next_sibling()) {
        if (part->name_size() > 0) {
          refuse(part->name(), concat("<", name, "> holds the element <", name_of(*part), ">, where text belongs"));
        }
        text.append(part->value(), part->value_size());
      }
    } else if (const auto* attribute = node.first_attribute(name)) {
      text.assign(attribute->value(), attribute->value_size());
    }
    return std::string(trim_blanks(text));
  }

  void read_document() {
    namespace xml = boost::property_tree::detail::rapidxml;
    const auto document = std::make_unique<xml::xml_document<>>();
    try {
      document->parse<xml::parse_validate_closing_tags | xml::parse_doctype_node>(parsed_text_.data());
    } catch (const xml::parse_error& error) {
      refuse(error.where<char>(), concat("this is not well-formed XML: ", error.what()));
    }
    const Node* root = document->first_node();
    if (root != nullptr && root->type() == xml::node_doctype) {
      if (std::string_view(root->value(), root->value_size()).find("<!ENTITY") != std::string_view::npos) {
        refuse(root->value(), "entities from a DOCTYPE are not supported; use ${name} or xi:include");
      }
      root = root->next_sibling();
    }
    if (root == nullptr) {
      refuse(parsed_text_.data(), "the file is empty; expected a <configuration> element");
    }
    if (root->next_sibling() != nullptr ||
        (name_of(*root) != "configuration" && (depth_ == 0 || name_of(*root) != "property"))) {
      refuse(parsed_text_.data(), "expected one <configuration> element, and nothing beside it");
    }
    read_element(*root);
  }

  void read_children(const Node& parent) {
    for (const Node* child = parent.first_node(); child != nullptr; child = child->next_sibling()) {
      read_element(*child);
    }
  }

  void read_element(const Node& node) {
    const std::string_view name = name_of(node);
    if (name == "configuration") {
      read_children(node);
    } else if (name == "include") {
      read_include(node);
    } else if (name == "property") {
      HadoopProperty property{field_of(node, "name"), field_of(node, "value"), field_of(node, "final") == "true",
                              place_of(node.name())};
      if (property.name.empty() && !property.value.empty()) {
        refuse(node.name(), "this <property> has no <name>");
      }
      properties_.push_back(std::move(property));
    }
  }

  void read_include(const Node& node) {
    constexpr int deepest = 16;
    if (depth_ == deepest) {
      refuse(node.name(), "the files include each other");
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
      refuse(node.name(), concat("it includes \"", href, "\", which is not a local file"));
    }
  }

  std::filesystem::path path_;
  int depth_;
  std::string text_;
  std::string parsed_text_;  // which the parser writes to
  std::vector<HadoopProperty>& properties_;
};

}  // namespace rankmesh::detail::data
