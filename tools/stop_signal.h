// Signals that would end a run only ask it to stop, so that it can write what it has.
#pragma once

namespace scull::tools {

// From here on, Ctrl-C, SIGTERM, a hang-up, a closed pipe and a batch system's warnings ask for a stop. A second Ctrl-C
// or SIGTERM kills the process, unless it is a rank: a launcher repeats signals, and has SIGKILL.
void CatchStopSignals();
// Whether to run no further step. All ranks answer alike.
bool IsStopDue();
// Whether a rank has waited so long for its step to end that the launcher's SIGKILL may come first.
bool IsStopOverdue();

// Ends the process by that signal, if there was one, so that a shell's loop stops too.
void DieIfStopRequested();

// For a rank whose step has failed. A launcher kills all ranks once one has exited, so this waits a minute to be killed
// after rank 0 has written its files.
void LeaveFirstRankTimeToSave();

}  // namespace scull::tools
