// Owns a UCX context and worker, set up for tagged messages, wake-ups and the report of dead peers.
#pragma once

#include <ucp/api/ucp.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

inline void check_ucx(ucs_status_t status, std::string_view action, Errc code = Errc::system) {
  if (status != UCS_OK) {
    throw Error(code, concat("UCX cannot ", action, ": ", ::ucs_status_string(status)));
  }
}

template <auto Destroy>
struct UcxDeleter {
  template <class Object>
  void operator()(Object* object) const noexcept {
    Destroy(object);
  }
};

class UcxWorker {
 public:
  /// Options are UCX's variables, with or without "UCX_"; they win over the environment.
  explicit UcxWorker(const Bootstrap& bootstrap) {
    ucp_config_t* read = nullptr;
    check_ucx(::ucp_config_read(nullptr, nullptr, &read), "read its variables", Errc::invalid_argument);
    const std::unique_ptr<ucp_config_t, UcxDeleter<::ucp_config_release>> config(read);
    for (const auto& [name, value] : settings_for(bootstrap)) {
      check_ucx(::ucp_config_modify(config.get(), name.c_str(), value.c_str()),
                concat("set the option ", name, " to \"", value, "\""), Errc::invalid_argument);
    }

    ucp_params_t context_parameters{};
    context_parameters.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    context_parameters.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
    context_parameters.estimated_num_eps = static_cast<std::size_t>(bootstrap.size);
    ucp_context_h context = nullptr;
    check_ucx(::ucp_init(&context_parameters, config.get(), &context), "start (see UCX_TLS and UCX_NET_DEVICES)");
    context_.reset(context);

    ucp_worker_params_t worker_parameters{};
    worker_parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    worker_parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;  // threads take turns, as in progress_in_background
    ucp_worker_h worker = nullptr;
    check_ucx(::ucp_worker_create(context, &worker_parameters, &worker), "create a worker");
    worker_.reset(worker);
    check_ucx(::ucp_worker_get_efd(worker, &descriptor_), "give a descriptor to wait on");
  }

  ucp_worker_h get() const noexcept { return worker_.get(); }
  int descriptor() const noexcept { return descriptor_; }

  std::string address() const {
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check_ucx(::ucp_worker_get_address(get(), &address, &size), "give its address");
    std::string copy(reinterpret_cast<const char*>(address), size);
    ::ucp_worker_release_address(get(), address);
    return copy;
  }

 private:
  /// Whether a value of TLS, a list of transports to use or after "^" to avoid, leaves shared memory on.
  static bool allows_shared_memory(const std::string& transports) {
    const bool avoided = transports.starts_with('^');
    const std::string list = concat(",", transports.substr(avoided ? 1 : 0), ",");
    const auto lists = [&](std::string_view name) { return list.find(concat(",", name, ",")) != std::string::npos; };
    const bool wholly = lists("all") || lists("sm") || lists("shm") || lists("mm");
    return avoided ? !wholly : wholly || lists("posix") || lists("sysv") || lists("xpmem");
  }

  static TransportOptions settings_for(const Bootstrap& bootstrap) {
    constexpr std::string_view prefix = "UCX_";
    TransportOptions settings;
    for (const auto& [name, value] : bootstrap.options) {
      settings[name.starts_with(prefix) ? name.substr(prefix.size()) : name] = value;
    }
    const auto given = [&](const std::string& name) {
      return settings.contains(name) ? settings[name] : environment_variable(concat(prefix, name).c_str());
    };
    // By default a death takes 20 s to notice.
    if (!given("KEEPALIVE_INTERVAL")) {
      settings["KEEPALIVE_INTERVAL"] = "100ms";
    }
    // Without this, asking to hear of deaths turns shared memory off. With it, UCX warns if that is off already.
    if (!given("MM_ERROR_HANDLING") && allows_shared_memory(given("TLS").value_or("all"))) {
      settings["MM_ERROR_HANDLING"] = "y";
    }
    return settings;
  }

  std::unique_ptr<ucp_context, UcxDeleter<::ucp_cleanup>> context_;
  std::unique_ptr<ucp_worker, UcxDeleter<::ucp_worker_destroy>> worker_;
  int descriptor_ = -1;
};

}  // namespace rankmesh::detail
