// The core of rankmesh: everything that needs only Asio, Boost.PFR and xxHash.
#pragma once

#include <rankmesh/communicator.hpp>
#include <rankmesh/farm/journal.hpp>
#include <rankmesh/farm/task_manager.hpp>
#include <rankmesh/launch/connect.hpp>
#include <rankmesh/launch/job_config.hpp>
#include <rankmesh/launch/join.hpp>
#include <rankmesh/launch/run.hpp>
#include <rankmesh/launch/run_on_local_network.hpp>
#include <rankmesh/pattern/checkpoint.hpp>
#include <rankmesh/trace/marks.hpp>
#include <rankmesh/trace/timer_summary.hpp>
#include <rankmesh/transport/factory.hpp>
#include <rankmesh/transport/wait_set.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/hash64bits.hpp>
#include <rankmesh/util/lazy_loader.hpp>
#include <rankmesh/util/log.hpp>
#include <rankmesh/util/perf_timer.hpp>
#include <rankmesh/util/split_ranks.hpp>
#include <rankmesh/util/tagged_enum.hpp>

// Programs have been able to use these without including them, and must go on compiling.
#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <filesystem>
#include <iomanip>
#endif
