// Tells a transport, before it starts, whether the program will ever call it from a second thread.
//
// MPI must be asked for that at its start, and Open MPI then takes a lock in every call. So only a program that has a
// call of `progress_in_background` somewhere in it should ask.
#pragma once

namespace rankmesh::detail {

inline constinit bool program_needs_second_thread = false;

/// A template that takes its address sets the flag before main(), but only if the template is instantiated.
template <class User>
inline const bool needs_second_thread = (program_needs_second_thread = true);

}  // namespace rankmesh::detail
