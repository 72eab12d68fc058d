// Memory on the host or a device: an Allocator hands it out, and a Memory owns one allocation.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace scull::core {

inline constexpr size_t kCacheLineBytes = 64;

// Hands out memory aligned to a cache line at least. Safe from any thread.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Throws an Error when there is not enough.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* data, size_t bytes) noexcept = 0;
};

Allocator& HostAllocator();
// The C library keeps freed blocks of up to 32 MiB for itself. This hands their pages to the system.
void TrimHeap();

// Owns one allocation.
class Memory {
 public:
  Memory() = default;
  explicit Memory(size_t bytes, Allocator& allocator = HostAllocator())
      : allocator_(&allocator), data_(allocator.Allocate(bytes)), bytes_(bytes) {}
  ~Memory() {
    if (data_ != nullptr && allocator_ != nullptr) allocator_->Free(data_, bytes_);
  }
  // Host memory that someone else frees. It must be aligned to a cache line.
  static Memory Borrowing(void* data, size_t bytes) {
    Memory memory;
    memory.data_ = data;
    memory.bytes_ = bytes;
    return memory;
  }
  Memory(Memory&& other) noexcept { *this = std::move(other); }
  Memory& operator=(Memory&& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }

  // Grows to hold `bytes`, dropping the contents if it has to grow.
  void Reserve(size_t bytes, Allocator& allocator = HostAllocator()) {
    if (data_ != nullptr && bytes <= bytes_ && (allocator_ == &allocator || allocator_ == nullptr)) return;
    *this = Memory();  // Freed first, so that the two are never held at once.
    *this = Memory(bytes, allocator);
  }

  template <typename T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }
  size_t bytes() const { return bytes_; }

 private:
  friend std::vector<Memory> AllocateSideBySide(std::span<const size_t> sizes);

  Allocator* allocator_ = nullptr;
  void* data_ = nullptr;
  size_t bytes_ = 0;
};

// Large blocks on the host that are all about to be filled. Together they get huge pages, which cost less than half as
// much to touch. Each goes back to the system as soon as it is freed.
std::vector<Memory> AllocateSideBySide(std::span<const size_t> sizes);

}  // namespace scull::core
