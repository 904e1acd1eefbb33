// The engine's bodies, for the one file of a program that compiles them. The target rankmesh::compiled is such a file.
#pragma once

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#error "rankmesh: to compile the engine once, define RANKMESH_SEPARATE_COMPILATION for every file, this one included"
#endif

#include <rankmesh/farm/detail/core.ipp>
#include <rankmesh/launch/detail/connect.ipp>
#include <rankmesh/launch/detail/job_config.ipp>
#include <rankmesh/launch/detail/join.ipp>
#include <rankmesh/launch/detail/launcher.ipp>
#include <rankmesh/launch/detail/local/local.ipp>
#include <rankmesh/launch/detail/run.ipp>
#include <rankmesh/launch/detail/session.ipp>
#include <rankmesh/mesh/detail/settings.ipp>
#include <rankmesh/transport/detail/factory.ipp>
#include <rankmesh/transport/detail/shm/shm.ipp>
#include <rankmesh/transport/detail/socket/tcp.ipp>
#include <rankmesh/util/detail/events.ipp>
#include <rankmesh/util/detail/lazy_loader.ipp>
#include <rankmesh/util/detail/log.ipp>
