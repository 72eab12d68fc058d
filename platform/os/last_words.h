// Lets a process finish a file before SIGTERM or SIGHUP ends it, as a pool or a supervisor does with its workers.
#pragma once

namespace scull::core {

// If such a signal would end the process, `finish` first runs on a thread of its own, for up to two seconds. The
// process then dies of the signal as it would have. The program's own handlers, earlier or later, are left alone.
// A process has one `finish`, and a forked child starts with none.
void FinishBeforeTermination(void (*finish)());

}  // namespace scull::core
