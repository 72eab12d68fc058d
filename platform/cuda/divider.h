// Division by a number that is fixed for a launch. A GPU has no instruction for it, so an index that fits 31 bits is
// multiplied and shifted instead, after Granlund and Montgomery.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "platform/host_device.h"

namespace scull::core {

class Divider {
 public:
  struct Result {
    int64_t quotient;
    int64_t remainder;
  };

  Divider() = default;
  // A size of 0 counts as 1, since an empty tensor has no index to divide.
  Divider(int64_t size) : divisor_(std::max<int64_t>(size, 1)), shift_(31) {
    if (divisor_ > INT32_MAX) return;
    const auto divisor = static_cast<uint64_t>(divisor_);
    shift_ = std::bit_width(divisor - 1);
    magic_ = static_cast<uint32_t>((((uint64_t{1} << shift_) - divisor) << 32) / divisor + 1);
  }

  SCULL_HOST_DEVICE int64_t size() const { return divisor_; }

  // The index is not negative.
  SCULL_HOST_DEVICE Result Split(int64_t index) const {
    if (index > INT32_MAX) return {index / divisor_, index % divisor_};
    const auto narrow = static_cast<uint32_t>(index);
    const uint32_t quotient = (static_cast<uint32_t>(uint64_t{narrow} * magic_ >> 32) + narrow) >> shift_;
    return {quotient, narrow - quotient * static_cast<uint32_t>(divisor_)};
  }
  SCULL_HOST_DEVICE int64_t Quotient(int64_t index) const { return Split(index).quotient; }
  SCULL_HOST_DEVICE int64_t Remainder(int64_t index) const { return Split(index).remainder; }

 private:
  int64_t divisor_ = 1;
  uint32_t magic_ = 0;
  uint32_t shift_ = 0;
};

}  // namespace scull::core
