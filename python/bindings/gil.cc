#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <exception>
#include <utility>

#include "platform/os/clock.h"
#include "platform/os/fork.h"
#include "platform/threads/interrupt.h"
#include "python/bindings/bindings.h"
#include "python/bindings/ranges.h"

namespace scull::python {
namespace {

// Some 30 to 100 ms.
constexpr uint64_t kTicksBetweenLooks = 100'000'000;

uint64_t main_thread = 0;

struct Interrupted {};

// A step cannot ask Python whether Ctrl-C was pressed: that takes the GIL, and a thread that forks holds the GIL while
// it waits for the step. So a handler of ours goes around Python's, and counts.
std::atomic<uint32_t> interrupts = 0;
std::atomic<void (*)(int)> pythons_handler = nullptr;

void CountInterrupt(int signal) {
  pythons_handler.load()(signal);
  ++interrupts;
}

// Each signal.signal() takes ours away. Any handler but the first that was found may itself go around ours, and is
// left.
void WrapPythonsHandler() {
  struct sigaction action {};
  sigaction(SIGINT, nullptr, &action);
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  if (pythons_handler == nullptr) pythons_handler = action.sa_handler;
  if (action.sa_handler != pythons_handler) return;
  action.sa_handler = CountInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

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

// A step is given up only for the handler that is sure to raise: any other expects to find it whole.
bool DoesCtrlCRaise() {
  // Never released, since Python may be gone by the time that static objects are destroyed.
  static const nb::handle kModule = nb::module_::import_("_signal").release();
  static const nb::handle kGetSignal = nb::getattr(kModule, "getsignal").release();
  static const nb::handle kRaising = nb::getattr(kModule, "default_int_handler").release();
  return kGetSignal(SIGINT).is(kRaising);
}

}  // namespace

void FindMainThread() {
  main_thread = nb::cast<uint64_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

void WithoutGil(core::FunctionRef<void()> work) {
  const TaskTurn turn;
  PyThreadState* const state = PyEval_SaveThread();
  const std::exception_ptr error = Attempt(work);
  TakeGil(state);
  if (error) std::rethrow_exception(error);
}

void WithoutGilInterruptibly(core::FunctionRef<void()> work) {
  if (PyThread_get_thread_ident() != main_thread) return WithoutGil(work);  // Only that one gets signals.
  static bool did_raise = false;
  const bool raises = DoesCtrlCRaise();
  if (!std::exchange(did_raise, raises) && raises) WrapPythonsHandler();
  if (!raises) return WithoutGil(work);
  const uint32_t interrupts_before = interrupts;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  uint64_t last_look = core::Ticks();
  const auto poll = [&] {
    if (interrupts.load(std::memory_order_relaxed) != interrupts_before) throw Interrupted();
    static unsigned polls = 0;  // Even the clock is slow beside a tiny op, so only some polls read it.
    if (++polls % 8 != 0 || core::Ticks() - last_look < kTicksBetweenLooks) return;
    WrapPythonsHandler();  // It takes a system call, which short steps are spared.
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
