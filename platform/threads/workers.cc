#include "platform/threads/workers.h"

#include <pthread.h>

#include <system_error>

#include "platform/error.h"
#include "platform/os/fork.h"

namespace scull::core {

Workers::Workers(int count, Callbacks callbacks) : count_(count), callbacks_(std::move(callbacks)) {
  try {
    Start();
  } catch (const Error&) {
    Stop();
    throw;
  }
  const auto forget = [this] {
    ReplaceWithoutDestroying(threads_);
    callbacks_.forget_threads();
  };
  WatchForks(this, forget, [this] { Start(); });
}

Workers::~Workers() {
  UnwatchForks(this);
  Stop();
}

void Workers::Start() {
  try {
    for (int worker = static_cast<int>(threads_.size()) + 1; worker < count_; ++worker) {
      threads_.emplace_back([this, worker] {
        pthread_setname_np(pthread_self(), fmt::format("{}{}", callbacks_.name, worker).c_str());
        callbacks_.serve(worker);
      });
    }
  } catch (const std::system_error& error) {
    Fail("cannot start {} threads: {}; ask for fewer threads or places", count_, error.what());
  }
}

void Workers::Stop() {
  callbacks_.dismiss();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace scull::core
