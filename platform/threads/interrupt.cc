#include "platform/threads/interrupt.h"

#include <utility>

namespace scull::core {
namespace {

thread_local const InterruptCheck* current = nullptr;

}  // namespace

InterruptCheck::InterruptCheck(FunctionRef<void()> poll) : poll_(poll), outer_(std::exchange(current, this)) {}
InterruptCheck::~InterruptCheck() { current = outer_; }

const InterruptCheck* InterruptCheck::Current() { return current; }

}  // namespace scull::core
