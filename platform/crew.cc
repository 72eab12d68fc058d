#include "platform/crew.h"

#include <pthread.h>

#include <system_error>

#include "platform/error.h"
#include "platform/fork.h"

namespace scull::core {

Crew::Crew(int seats, Duties duties) : seats_(seats), duties_(std::move(duties)) {
  try {
    Start();
  } catch (const Error&) {
    Stop();
    throw;
  }
  const auto forget = [this] {
    ReplaceWithoutDestroying(threads_);
    duties_.forget_threads();
  };
  WatchForks(this, forget, [this] { Start(); });
}

Crew::~Crew() {
  UnwatchForks(this);
  Stop();
}

void Crew::Start() {
  try {
    for (int seat = static_cast<int>(threads_.size()) + 1; seat < seats_; ++seat) {
      threads_.emplace_back([this, seat] {
        pthread_setname_np(pthread_self(), fmt::format("{}{}", duties_.name, seat).c_str());
        duties_.serve(seat);
      });
    }
  } catch (const std::system_error& error) {
    Fail("cannot start {} threads: {}; ask for fewer threads or places", seats_, error.what());
  }
}

void Crew::Stop() {
  duties_.dismiss();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace scull::core
