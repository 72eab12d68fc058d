#include "scull/model.h"

#include "api/public_step.h"
#include "platform/os/fork.h"

namespace scull {

Model::Model(const std::string& path, const ModelOptions& options) {
  const core::LibraryCall call;
  session_ = std::make_shared<core::Session>(path, options);
}

const std::vector<std::string>& Model::input_names() const { return session_->inputs(); }
const std::vector<std::string>& Model::output_names() const { return session_->outputs(); }

std::vector<Tensor> Model::Run(const std::map<std::string, Tensor>& feeds,
                               const std::vector<std::string>& fetches) const {
  const core::LibraryCall call;
  core::PublicStep step(*session_);
  step.request.fetches = fetches.empty() ? output_names() : fetches;
  step.request.feeds.resize(feeds.size());
  step.feeds.resize(feeds.size());
  for (size_t index = 0; const auto& [name, tensor] : feeds) {
    step.request.feeds[index] = name;
    core::TensorView& view = step.feeds[index++];
    view.type.dtype = static_cast<core::DataType>(tensor.dtype());
    view.type.shape = core::Shape(tensor.shape());
    if (view.type.lod.levels() != tensor.lod()) view.type.lod = core::Lod(tensor.lod());
    view.data = tensor.data_.get();
  }
  step.Run();

  std::vector<Tensor> tensors;
  tensors.reserve(step.results.size());
  for (core::Tensor& result : step.results) {
    const auto owner = std::make_shared<core::Tensor>(std::move(result));
    tensors.push_back(Tensor(static_cast<DataType>(owner->dtype()), {owner->shape().begin(), owner->shape().end()},
                             {owner, owner->data()}));
    tensors.back().lod_ = owner->type().lod.levels();
  }
  return tensors;
}

}  // namespace scull
