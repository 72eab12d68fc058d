#include <unistd.h>

#include <exception>
#include <utility>

#include "platform/clock.h"
#include "platform/fork.h"
#include "platform/interrupt.h"
#include "python/bindings/bindings.h"

namespace scull::python {
namespace {

// Some 30 to 100 ms. Taking the GIL from a busy thread costs 5.
constexpr uint64_t kTicksBetweenLooks = 100'000'000;

uint64_t main_thread = 0;

struct Interrupted {};

void TakeGil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Python is exiting, and unwinds a daemon thread that wants the GIL. Destructors would then run without it.
    while (true) pause();
  }
}

std::exception_ptr Attempt(core::FunctionRef<void()> work) {
  try {
    const core::LibraryCall call;
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

// Runs no handler, since one that saves a checkpoint would wait for the step. A step is given up only for the handler
// that is sure to raise: any other expects to find it whole.
bool IsKeyboardInterruptPending() {
  if (PyOS_InterruptOccurred() == 0) return false;
  const nb::module_ signal = nb::module_::import_("_signal");
  const bool will_raise = signal.attr("getsignal")(signal.attr("SIGINT")).is(signal.attr("default_int_handler"));
  PyErr_SetInterrupt();  // Looking has cleared it.
  return will_raise;
}

}  // namespace

void FindMainThread() {
  main_thread = nb::cast<uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

void WithoutGil(core::FunctionRef<void()> work) {
  PyThreadState* const state = PyEval_SaveThread();
  const std::exception_ptr error = Attempt(work);
  TakeGil(state);
  if (error) std::rethrow_exception(error);
}

void WithoutGilInterruptibly(core::FunctionRef<void()> work) {
  if (PyThread_get_thread_ident() != main_thread) return WithoutGil(work);  // Only that one gets signals.
  uint64_t last_look = core::Ticks();
  const auto poll = [&] {
    if (core::Ticks() - last_look < kTicksBetweenLooks) return;
    const nb::gil_scoped_acquire gil;
    if (IsKeyboardInterruptPending()) throw Interrupted();
    last_look = core::Ticks();
  };
  try {
    WithoutGil([&] {
      const core::InterruptCheck check(poll);
      work();
    });
  } catch (const Interrupted&) {
    if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw nb::python_error();
  }
}

}  // namespace scull::python
