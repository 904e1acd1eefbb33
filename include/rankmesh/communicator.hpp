// The typed interface alone: communicators, requests and collectives. A file that starts no job needs nothing else,
// and compiles none of the engine.
#pragma once

#include <rankmesh/collective/allgather.hpp>
#include <rankmesh/collective/allreduce.hpp>
#include <rankmesh/collective/alltoall.hpp>
#include <rankmesh/collective/barrier.hpp>
#include <rankmesh/collective/broadcast.hpp>
#include <rankmesh/collective/exact_sum.hpp>
#include <rankmesh/collective/gather.hpp>
#include <rankmesh/collective/operators.hpp>
#include <rankmesh/collective/recovery.hpp>
#include <rankmesh/collective/reduce.hpp>
#include <rankmesh/collective/reduce_scatter.hpp>
#include <rankmesh/collective/scan.hpp>
#include <rankmesh/collective/scatter.hpp>
#include <rankmesh/collective/sparse_alltoall.hpp>
#include <rankmesh/collective/split.hpp>
#include <rankmesh/mesh/background_progress.hpp>
#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/mesh/request.hpp>
#include <rankmesh/mesh/wait.hpp>
#include <rankmesh/pattern/dispatcher.hpp>
#include <rankmesh/pattern/halo.hpp>
#include <rankmesh/pattern/process_grid.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/wire/half.hpp>
#include <rankmesh/wire/views.hpp>
