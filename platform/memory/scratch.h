// Uninitialised working memory for one scope. The thread keeps it for next time, so a steady step allocates nothing.
#pragma once

#include <cstdint>

#include "platform/memory/allocator.h"

namespace scull::core {

void* PushScratch(size_t bytes);
void PopScratch() noexcept;

template <typename T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : data_(static_cast<T*>(PushScratch(count * sizeof(T)))) {}
  ~Scratch() { PopScratch(); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }

 private:
  T* data_;
};

}  // namespace scull::core
