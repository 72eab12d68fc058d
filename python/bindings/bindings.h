// What the parts of the extension module share. python/scull/_core.pyi describes it as Python sees it.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "framework/program/program.h"
#include "platform/function_ref.h"

namespace scull::python {

namespace nb = nanobind;

void BindPrograms(nb::module_& module);
void BindScope(nb::module_& module);
void BindLoadedModel(nb::module_& module);
void BindRunner(nb::module_& module);
void BindProfiler(nb::module_& module);

// From _core.pyi's ProgramData. Its ops are as written.
core::Program ProgramFromData(nb::handle data);

// Any lock of the core's is taken within one of these, so that waiting for a step holds up no other Python thread.
void WithoutGil(core::FunctionRef<void()> work);
// The same, but Ctrl-C ends the steps that `work` runs, with a KeyboardInterrupt.
void WithoutGilInterruptibly(core::FunctionRef<void()> work);
// Call once, with the GIL.
void FindMainThread();

inline std::string StringOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes BytesOf(std::string_view text) { return nb::bytes(text.data(), text.size()); }

}  // namespace scull::python
