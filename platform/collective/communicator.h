// One member's end of a group. All members make the same calls in the same order, each from one thread at a time.
// A call that waits throws once another member has failed.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace scull::core {

// Gradients travel in buckets of about this size: large enough that latency is small beside the transfer, and small
// enough that most are under way before the backward pass ends.
inline constexpr size_t kBucketBytes = size_t{1} << 20;

// An array to be replaced by the sum of all members' arrays.
struct Addend {
  std::byte* data;
  size_t count;
  size_t element_bytes;
  void (*add)(const std::byte* from, size_t count, std::byte* to);
};

class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int index() const = 0;
  virtual int size() const = 0;

  // The array is the group's until FinishSums or Abandon returns. Every member gets the same bits.
  virtual void BeginSum(const Addend& addend) = 0;
  virtual void FinishSums() = 0;

  // Each member's bytes, in the members' order.
  virtual std::vector<std::string> AllGather(std::string_view bytes) = 0;
  // From member 0.
  virtual void Broadcast(void* data, size_t bytes) = 0;

  // Tells the others that this member has failed.
  virtual void Abandon(const std::string& why) noexcept = 0;
};

}  // namespace scull::core
