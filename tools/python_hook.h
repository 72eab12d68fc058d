// How `scull exec` gets into Python: a folder at the head of PYTHONPATH, with modules called paddle and scull. See
// python/scull/_hook.
#pragma once

#include "tools/child_process.h"

namespace scull::tools {

// Puts that folder on PYTHONPATH. If the command is Python, or a script for it, throws unless scull can stand in there.
void HookPython(const CommandLine& command);

}  // namespace scull::tools
