// Including this header lets ranks on several hosts find each other through a launcher's PMIx server, with nothing set.
#pragma once

#include <dlfcn.h>
#include <pmix.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/launch/detail/exchange/launcher_exchange.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>

namespace rankmesh::detail {

/// Open MPI 5 cannot start once PMIx has been initialized by another, and may hang if that other has since left. So in
/// a program that links it and has not started it, it goes first, in a session that leaves MPI_Init to the program.
class OpenMpiSession {
 public:
  OpenMpiSession() {
    const auto begin = find<int(void*, void*, void**)>("MPI_Session_init");
    void* const no_info = find<void>("ompi_mpi_info_null");
    int is_finalized = 0;
    if (begin != nullptr && no_info != nullptr && ::PMIx_Initialized() == 0 &&
        find<int(int*)>("MPI_Finalized")(&is_finalized) == 0 && is_finalized == 0) {
      const int status =
          LibraryThreads::adopt_from([&] { return begin(no_info, find<void>("ompi_mpi_errors_return"), &handle_); });
      if (status != 0) {
        throw Error(Errc::system, concat("MPI_Session_init has failed with error ", status,
                                         "; call MPI_Init before the job starts, or set MASTER_ADDR"));
      }
    }
  }

  OpenMpiSession(const OpenMpiSession&) = delete;

  ~OpenMpiSession() {
    if (is_open()) {
      find<int(void**)>("MPI_Session_finalize")(&handle_);
    }
  }

  bool is_open() const noexcept { return handle_ != nullptr; }

 private:
  template <class Symbol>
  static Symbol* find(const char* name) noexcept {
    return reinterpret_cast<Symbol*>(::dlsym(RTLD_DEFAULT, name));
  }

  void* handle_ = nullptr;
};

/// The library counts its users, so an MPI may be one too.
class PmixSession {
 public:
  PmixSession() {
    check(LibraryThreads::adopt_from([this] { return ::PMIx_Init(&self_, nullptr, 0); }), "be reached");
  }

  PmixSession(const PmixSession&) = delete;
  ~PmixSession() { ::PMIx_Finalize(nullptr, 0); }

  /// Open MPI 4 cannot start once a session has ended, so one normally lasts until the exit. But an Open MPI 5 that
  /// is loaded later cannot start while one lasts, and Slurm would end the job if a rank died in one.
  bool must_be_brief() const noexcept {
    const std::string_view job = self_.nspace;
    return !open_mpi_.is_open() && (job.starts_with("prte") || job.starts_with("slurm."));
  }

  int job_size() const { return static_cast<int>(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32); }

  static void put(const std::string& key, std::string bytes) {
    pmix_value_t value{};
    value.type = PMIX_BYTE_OBJECT;
    value.data.bo = {bytes.data(), bytes.size()};
    check(::PMIx_Put(PMIX_GLOBAL, key.c_str(), &value), "take rank 0's address");
    check(::PMIx_Commit(), "take rank 0's address");
  }

  /// False if `deadline` passes before every rank has called it.
  static bool fence(Clock::time_point deadline) {
    static const pmix_info_t collect = [] {
      pmix_info_t info{};
      std::string_view(PMIX_COLLECT_DATA).copy(info.key, PMIX_MAX_KEYLEN);
      info.value.type = PMIX_BOOL;
      info.value.data.flag = true;
      return info;
    }();
    using FenceEnd = std::promise<pmix_status_t>;
    const auto on_end = [](pmix_status_t status, void* outcome) {
      std::unique_ptr<FenceEnd>(static_cast<FenceEnd*>(outcome))->set_value(status);
    };
    auto* const outcome = new FenceEnd;
    std::future<pmix_status_t> status = outcome->get_future();
    if (const pmix_status_t begun = ::PMIx_Fence_nb(nullptr, 0, &collect, 1, on_end, outcome); begun != PMIX_SUCCESS) {
      on_end(begun == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : begun, outcome);
    }
    if (status.wait_until(deadline) == std::future_status::timeout) {
      return false;
    }
    check(status.get(), "gather the ranks");
    return true;
  }

  std::string get_from_rank_0(const std::string& key) const {
    const Value value = get(0, key.c_str(), PMIX_BYTE_OBJECT);
    return {value->data.bo.bytes, value->data.bo.size};
  }

 private:
  using Value = std::unique_ptr<pmix_value_t, void (*)(pmix_value_t*)>;

  static void check(pmix_status_t status, std::string_view action) {
    if (status != PMIX_SUCCESS) {
      throw Error(Errc::system, concat("the launcher's PMIx server cannot ", action, ": ", ::PMIx_Error_string(status),
                                       "; give every rank MASTER_ADDR=host:port, with rank 0's host and a free port"));
    }
  }

  /// The macro that frees a value differs between the library's versions in what it calls.
  static void release(pmix_value_t* value) noexcept {
    if (value->type == PMIX_BYTE_OBJECT) {
      std::free(value->data.bo.bytes);
    }
    std::free(value);
  }

  Value get(pmix_rank_t rank, const char* key, pmix_data_type_t type) const {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* found = nullptr;
    check(::PMIx_Get(&owner, key, nullptr, 0, &found), concat("give ", key));
    Value value(found, &release);
    check(value->type == type ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH, concat("give ", key));
    return value;
  }

  OpenMpiSession open_mpi_;
  pmix_proc_t self_{};
};

class PmixClient final : public LauncherExchange {
 public:
  std::string_view name() const noexcept override { return "PMIx"; }

  /// A job of one rank makes no broadcast.
  int job_size() override {
    if (size_ == 0) {
      size_ = session().job_size();
      if (size_ == 1 && session().must_be_brief()) {
        end_session();
      }
    }
    return size_;
  }

  std::string broadcast(int rank, const std::string& bytes, Clock::time_point deadline) override {
    session();
    const std::string key = "rankmesh";
    if (rank == 0) {
      PmixSession::put(key, bytes);
    }
    if (!PmixSession::fence(deadline)) {
      throw_timeout();
    }
    std::string announced = rank == 0 ? bytes : session().get_from_rank_0(key);
    if (session().must_be_brief()) {
      end_session();
    }
    return announced;
  }

  /// A forked child leaves its parent's alone.
  void end_session() noexcept {
    if (process_ == ::getpid()) {
      delete std::exchange(session_, nullptr);
    }
  }

 private:
  PmixSession& session() {
    if (session_ == nullptr) {
      session_ = new PmixSession;
      process_ = ::getpid();
    }
    return *session_;
  }

  PmixSession* session_ = nullptr;  // which must outlast the static objects
  pid_t process_ = 0;
  int size_ = 0;  // until it has been asked for
};

inline constinit PmixClient pmix_client;
inline const bool pmix_is_registered = (pmix_exchange = &pmix_client) != nullptr;

/// This runs after the program's own exit handlers and destructors, any of which may yet start MPI.
[[gnu::destructor]] inline void finalize_pmix() noexcept {
  pmix_client.end_session();
}

}  // namespace rankmesh::detail
