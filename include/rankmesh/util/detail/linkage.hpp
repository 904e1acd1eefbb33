// How the engine's bodies are linked: inline in every file that starts a job, or compiled once from <rankmesh/src.hpp>.
#pragma once

#if defined(RANKMESH_SEPARATE_COMPILATION)
#define RANKMESH_DECL
#else
#define RANKMESH_DECL inline
#endif
