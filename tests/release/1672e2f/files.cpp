// The cache, file locks and Hadoop's settings. No URL here is opened.
#include <chrono>
#include <optional>

#include <rankmesh/data/cache.hpp>
#include <rankmesh/data/file_lock.hpp>
#include <rankmesh/data/hdfs_settings.hpp>

#include "checks.hpp"

namespace fs = std::filesystem;
namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

CASE(cache_paths_never_change) {
  const std::string url = "hdfs://namenode/data/part-0.parquet";
  const fs::path name = "v1/ff/ff22e50e6f0c4586e6e7bb60439226da-part-0.parquet";
  const fs::path here = fs::current_path();
  ::unsetenv("RANKMESH_CACHE_DIR");
  ::unsetenv("XDG_CACHE_HOME");
  const Variable home("HOME", here / "home");
  require(rm::cache_path(url) == here / "home/.cache/rankmesh" / name);
  const Variable shared("XDG_CACHE_HOME", here / "shared");
  require(rm::cache_path(url) == here / "shared/rankmesh" / name);
  const Variable own("RANKMESH_CACHE_DIR", "own");
  require(rm::cache_path(url) == here / "own" / name);
}

CASE(a_file_is_fetched_once) {
  const Variable folder("RANKMESH_CACHE_DIR", "cache");
  const std::string url = "/archive/weights.bin";
  const auto fail = [](const fs::path& /*draft*/) { throw std::domain_error("unreachable"); };
  require_throws<std::domain_error>([&] { rm::fetch_once(url, fail); });
  const fs::path local = rm::fetch_once(url, [](const fs::path& draft) { write_text(draft, "weights"); });
  require(local == rm::cache_path(url) && read_text(local) == "weights");
  require(rm::fetch_once(url, fail) == local);
}

CASE(a_lock_is_exclusive) {
  {
    const rm::FileLock lock("lock");
    require(!rm::FileLock::try_lock("lock") && !rm::FileLock::try_lock_for("lock", 1ms));
  }
  const std::optional<rm::FileLock> lock = rm::FileLock::try_lock("lock");
  require(lock.has_value());
  require_error(rm::Errc::system, [] { const rm::FileLock homeless("missing/lock"); });
}

void write_property(const fs::path& file, const std::string& name, const std::string& value) {
  write_text(file, "<configuration><property><name>" + name + "</name><value>" + value +
                       "</value></property></configuration>");
}

CASE(hadoop_settings_come_from_its_files) {
  fs::create_directory("hadoop");
  const rm::HdfsSettings defaults = rm::read_hdfs_settings("hadoop");
  require(defaults.default_fs.empty() && defaults.block_size == 134217728 && defaults.extra.empty());

  write_property("hadoop/core-site.xml", "fs.defaultFS", "hdfs://${env.RELEASE_SERVER:-namenode}:8020");
  write_property("hadoop/hdfs-site.xml", "dfs.blocksize", "64m");
  write_property("extra.xml", "dfs.replication", "2");
  const Variable folder("HADOOP_CONF_DIR", "hadoop");
  const Variable extra("RANKMESH_HDFS_EXTRA_CONF", "extra.xml");
  for (const rm::HdfsSettings& settings : {rm::read_hdfs_settings(), rm::read_hdfs_settings("hadoop", "extra.xml")}) {
    require(settings.default_fs == "hdfs://namenode:8020" && settings.block_size == 64 << 20);
    require(settings.extra.at("dfs.replication") == "2");
  }

  write_text("extra.xml", "<configuration>");
  require_error(rm::Errc::invalid_argument, [] { rm::read_hdfs_settings(); });
  require_error(rm::Errc::system, [] { rm::read_hdfs_settings("missing"); });
}

}  // namespace
