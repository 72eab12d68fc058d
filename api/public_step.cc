#include "api/public_step.h"

#include "framework/program/io/plain_arrays.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

struct StepLists {
  Request request;
  std::vector<TensorView> feeds;
  std::vector<core::Tensor> results;
};

thread_local StepLists step_lists;

}  // namespace

PublicStep::PublicStep(Session& session)
    : request(step_lists.request), feeds(step_lists.feeds), results(step_lists.results), session_(session) {
  request.program = session.program();
}

PublicStep::~PublicStep() {
  request.program = nullptr;
  results.clear();
}

void PublicStep::Run() {
  session_.executor().Run(request, feeds, results);
  for (size_t i = 0; i < results.size(); ++i) {
    RequireValue(request.fetches[i], results[i]);
    if (results[i].type().form == Form::kArray)
      Fail("{} is a tensor array, which a Tensor cannot hold; fetch a tensor made from it", Quote(request.fetches[i]));
  }
}

}  // namespace scull::core
