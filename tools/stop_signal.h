#pragma once

namespace scull::tools {

// From here on, the first Ctrl-C or SIGTERM only asks for a stop, and a second kills the process. Not under mpirun,
// which ends all ranks itself.
void CatchStopSignals();
bool IsStopRequested();
// Ends the process by that signal, if there was one, so that a shell's loop stops too.
void DieIfStopRequested();

}  // namespace scull::tools
