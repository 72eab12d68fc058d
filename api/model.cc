#include "scull/model.h"

#include "api/session.h"

namespace scull {

Model::Model(const std::string& path, const ModelOptions& options)
    : session_(std::make_shared<core::Session>(path, options)) {}

const std::vector<std::string>& Model::input_names() const { return session_->inputs(); }
const std::vector<std::string>& Model::output_names() const { return session_->outputs(); }

std::vector<Tensor> Model::Run(const std::map<std::string, Tensor>& feeds,
                               const std::vector<std::string>& fetches) const {
  core::Request request{.program = session_->program(), .fetches = fetches.empty() ? output_names() : fetches};
  std::vector<core::TensorView> views;
  for (const auto& [name, tensor] : feeds) {
    request.feeds.push_back(name);
    views.push_back({{static_cast<core::DataType>(tensor.dtype()), core::Shape(tensor.shape())}, tensor.data_.get()});
  }
  std::vector<core::Tensor> results;
  session_->executor().Run(request, views, results);

  std::vector<Tensor> tensors;
  for (core::Tensor& result : results) {
    const auto owner = std::make_shared<core::Tensor>(std::move(result));
    tensors.push_back(Tensor(static_cast<DataType>(owner->dtype()), {owner->shape().begin(), owner->shape().end()},
                             {owner, owner->data()}));
  }
  return tensors;
}

}  // namespace scull
