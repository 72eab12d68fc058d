// One step as the C and C++ interfaces run it.
#pragma once

#include "api/session.h"

namespace scull::core {

// Its lists are the thread's own and are kept from call to call, so that a steady step allocates only its results.
class PublicStep {
 public:
  explicit PublicStep(Session& session);
  ~PublicStep();
  PublicStep(const PublicStep&) = delete;
  PublicStep& operator=(const PublicStep&) = delete;

  // Throws unless each result is a plain tensor.
  void Run();

  Request& request;
  std::vector<TensorView>& feeds;
  std::vector<core::Tensor>& results;

 private:
  Session& session_;
};

}  // namespace scull::core
