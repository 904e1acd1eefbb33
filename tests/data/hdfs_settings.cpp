#include <rankmesh/data/hdfs_settings.hpp>

#include <doctest/doctest.h>

#include <string>
#include <utility>

#include "data/scratch.hpp"
#include "util/captured_log.hpp"

namespace {

using rm::HdfsSettings;

HdfsSettings settings_in(std::string_view core_site) {
  const ScratchFolder folder;
  folder.write("core-site.xml", core_site);
  return rm::read_hdfs_settings(folder.path());
}

std::int64_t block_size_of(std::string_view value) {
  return settings_in(hadoop_file(hadoop_property("dfs.blocksize", value))).block_size;
}

std::string replace_all(std::string_view text, char letter, std::string_view replacement) {
  std::string replaced;
  for (const char& one : text) {
    replaced += one == letter ? replacement : std::string_view(&one, 1);
  }
  return replaced;
}

/// For ASCII.
std::string to_utf16(std::string_view text, bool little_endian) {
  std::string wide = little_endian ? "\xFF\xFE" : "\xFE\xFF";
  for (const char letter : text) {
    wide += little_endian ? std::string{letter, '\0'} : std::string{'\0', letter};
  }
  return wide;
}

}  // namespace

TEST_CASE("HDFS settings: come from the two site files and the extra one, and nothing is built in") {
  const ScratchFolder folder;
  const ScopedVariable no_folder("HADOOP_CONF_DIR", "");
  const ScopedVariable no_extra("RANKMESH_HDFS_EXTRA_CONF", "");
  CHECK(rm::read_hdfs_settings() == HdfsSettings{"", 134217728, {}});

  const ScopedVariable conf("HADOOP_CONF_DIR", folder.path());
  folder.write("core-site.xml", hadoop_file(hadoop_property("fs.default.name", "hdfs://one:8020") +
                                            hadoop_property("dfs.blocksize", "1m")));
  CHECK(rm::read_hdfs_settings() == HdfsSettings{"hdfs://one:8020", 1 << 20, {}});
  folder.write("hdfs-site.xml",
               hadoop_file(hadoop_property("dfs.block.size", "2m") + hadoop_property("fs.defaultFS", "")));
  CHECK(rm::read_hdfs_settings() == HdfsSettings{"hdfs://one:8020", 2 << 20, {}});

  const std::string more =
      hadoop_file(hadoop_property("fs.defaultFS", "hdfs://two") + hadoop_property("rule", "a&amp;b\r\nc"));
  const ScopedVariable extra("RANKMESH_HDFS_EXTRA_CONF", folder.write("extra.xml", more));
  CHECK(rm::read_hdfs_settings() ==
        HdfsSettings{"hdfs://two", 2 << 20, {{"fs.defaultFS", "hdfs://two"}, {"rule", "a&b\nc"}}});
}

TEST_CASE("HDFS settings: every spelling of a file reads the same") {
  const std::string server = hadoop_property("fs.defaultFS", "hdfs://name:8020");
  const std::string size = hadoop_property("dfs.blocksize", "64m");
  const std::string old_size = hadoop_property("dfs.block.size", "1k");
  const std::string plain = hadoop_file(server + size);
  const auto with_size = [&](std::string_view property) { return hadoop_file(concat(server, property)); };
  for (const std::string& text : {
           plain,
           hadoop_file(size + server),
           with_size(size + old_size),
           with_size(old_size + size),
           "\xEF\xBB\xBF" + plain,
           to_utf16(plain, true),
           to_utf16(plain, false),
           replace_all(plain, '>', ">\r\n\t "),
           replace_all(plain, '>', "><!-- <value>0</value> -->"),
           "<?xml version='1.0'?>\n<?xml-stylesheet href='configuration.xsl'?>\n<!DOCTYPE configuration>\n" + plain,
           with_size("<property><description>a "
                     "<b>c</b></description><value>64m</value><name>dfs.blocksize</name></property>"),
           with_size("<property name='dfs.blocksize' value='64m'/><property/>"),
           with_size(hadoop_property("dfs.blocksize", "6<!-- -->4<![CDATA[m]]>")),
           with_size(hadoop_property("dfs.blocksize", "&#54;4M")),
           with_size(hadoop_file(size)),
           with_size(hadoop_property("dfs.blocksize", "${size}${env.RANKMESH_UNSET:-m}") +
                     hadoop_property("size", "64")),
       }) {
    CAPTURE(text);
    CHECK(settings_in(text) == HdfsSettings{"hdfs://name:8020", 64 << 20, {}});
  }
}

TEST_CASE("HDFS settings: block sizes") {
  CHECK(block_size_of("268435456") == 268435456);
  CHECK(block_size_of("512K") == 524288);
  CHECK(block_size_of("128m") == 134217728);
  CHECK(block_size_of("4g") == 4294967296);
  CHECK(block_size_of("1t") == 1099511627776);
  const ScopedVariable variable("RANKMESH_TEST_BLOCK", "3k");
  CHECK(block_size_of("${env.RANKMESH_TEST_BLOCK}") == 3072);
  for (const char* wrong : {"0", "-1", "128mb", "m", "1.5g", "8e", "inf", "1e3", "15e-1", "134,217,728"}) {
    expect_error([&] { block_size_of(wrong); }, Errc::invalid_argument,
                 concat("core-site.xml: dfs.blocksize is \"", wrong));
  }
  expect_error([] { block_size_of("${size}"); }, Errc::invalid_argument, "core-site.xml: ...${size}, which is not set");
  expect_error([] { block_size_of("${dfs.blocksize}"); }, Errc::invalid_argument, "refers to itself");
}

TEST_CASE("HDFS settings: the user's name is the one that Java would give") {
  const ScopedVariable other("USER", "somebody else");
  const std::string text = hadoop_file(hadoop_property("fs.defaultFS", "hdfs://name/${user.name}"));
  CHECK(settings_in(text).default_fs == concat("hdfs://name/", ::getpwuid(::getuid())->pw_name));
}

TEST_CASE("HDFS settings: a final property stays, with a warning") {
  const ScratchFolder folder;
  const CapturedLog log;
  folder.write("hdfs-site.xml", hadoop_file(hadoop_property("dfs.block.size", "1k", "<final>true</final>")));
  const std::string extra = folder.write("extra.xml", hadoop_file(hadoop_property("dfs.blocksize", "2k")));
  CHECK(rm::read_hdfs_settings(folder.path(), extra) == HdfsSettings{"", 1024, {}});
  REQUIRE(log.lines.size() == 1);
  CHECK(mentions(log.lines[0], "extra.xml: dfs.blocksize is ignored, since ...hdfs-site.xml makes it final"));
}

TEST_CASE("HDFS settings: included files are read") {
  const ScratchFolder folder;
  const auto read = [&](std::string_view include) {
    folder.write("core-site.xml", hadoop_file(include));
    return rm::read_hdfs_settings(folder.path()).block_size;
  };
  const std::string included = folder.write("more/size.xml", hadoop_file(hadoop_property("dfs.blocksize", "7")));
  CHECK(read("<xi:include href='more/size.xml'/>") == 7);
  CHECK(read(concat("<xi:include href='file://", included, "'/>")) == 7);
  CHECK(read(concat("<xi:include href='none'><xi:fallback>", hadoop_property("dfs.blocksize", "8"),
                    "</xi:fallback></xi:include>")) == 8);
  expect_error([&] { read("<xi:include href='none'/>"); }, Errc::invalid_argument,
               "core-site.xml: it includes \"none\"");
  expect_error([&] { read("<xi:include href='core-site.xml'/>"); }, Errc::invalid_argument, "include each other");
}

TEST_CASE("HDFS settings: a broken file is an error that names it") {
  const std::string whole = hadoop_file(hadoop_property("fs.defaultFS", "hdfs://name"));
  for (std::size_t length = 0; length + 1 < whole.size(); ++length) {
    expect_error([&] { settings_in(whole.substr(0, length)); }, Errc::invalid_argument, "core-site.xml:");
  }
  const auto refused = [](std::string_view text, std::string_view reason) {
    expect_error([&] { settings_in(text); }, Errc::invalid_argument, concat("core-site.xml", reason));
  };
  refused(hadoop_file("\n<property><name a</name></property>"), ":3: this is not well-formed XML");
  refused(hadoop_file("<property><name>a</name><value>1</property>"), ":3: this is not well-formed XML");
  refused(hadoop_file("<property><name>a</name><property/></property>"), ": the <property> a holds another");
  refused(hadoop_file("<property><value>1</value></property>"), ": a <property> has a <value>, but no <name>");
  refused(hadoop_file(hadoop_property("a", "<b/>")), ": a <value> holds the element <b>");
  refused("<settings/>", ": expected one <configuration>");
  refused(whole + whole, ": expected one <configuration>");
  refused("fs.defaultFS=hdfs://name", ":1: this is not well-formed XML");
  refused("<!DOCTYPE configuration [<!ENTITY a 'b'>]>" + whole, ": entities");
  refused(to_utf16(whole, true) + "x", ": this is neither UTF-8 nor UTF-16");

  const ScratchFolder folder;
  expect_error([&] { rm::read_hdfs_settings(folder / "none"); }, Errc::system, "HADOOP_CONF_DIR.../none: No such file");
  expect_error([&] { rm::read_hdfs_settings("", folder / "extra.xml"); }, Errc::system, "extra.xml: No such file");
  fs::create_symlink("gone", folder / "hdfs-site.xml");
  expect_error([&] { rm::read_hdfs_settings(folder.path()); }, Errc::system, "hdfs-site.xml: No such file");
}
