#include "scull/model.h"

#include "api/session.h"
#include "framework/program/io/plain_arrays.h"
#include "platform/error.h"
#include "platform/os/fork.h"
#include "platform/text.h"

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
  core::Request request{.program = session_->program(), .fetches = fetches.empty() ? output_names() : fetches};
  std::vector<core::TensorView> views;
  views.reserve(feeds.size());
  request.feeds.reserve(feeds.size());
  for (const auto& [name, tensor] : feeds) {
    request.feeds.push_back(name);
    const core::TensorType type{.dtype = static_cast<core::DataType>(tensor.dtype()),
                                .shape = core::Shape(tensor.shape()),
                                .lod = core::Lod(tensor.lod())};
    views.push_back({type, tensor.data_.get()});
  }
  std::vector<core::Tensor> results;
  session_->executor().Run(request, views, results);

  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (core::Tensor& result : results) {
    const std::string& name = request.fetches[tensors.size()];
    core::RequireValue(name, result);
    if (result.type().form == core::Form::kArray) {
      core::Fail("{} is a tensor array, which a Tensor cannot hold; fetch a tensor made from it", core::Quote(name));
    }
    const auto owner = std::make_shared<core::Tensor>(std::move(result));
    tensors.push_back(Tensor(static_cast<DataType>(owner->dtype()), {owner->shape().begin(), owner->shape().end()},
                             {owner, owner->data()}));
    tensors.back().lod_ = owner->type().lod.levels();
  }
  return tensors;
}

}  // namespace scull
