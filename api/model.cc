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
  // Kept from call to call, so that a steady step allocates only its results.
  thread_local core::Request request;
  thread_local std::vector<core::TensorView> views;
  thread_local std::vector<core::Tensor> results;
  const auto let_go = [](core::Request* kept) {
    kept->program = nullptr;
    results.clear();
  };
  const std::unique_ptr<core::Request, decltype(let_go)> borrowed(&request);
  request.program = session_->program();
  request.fetches = fetches.empty() ? output_names() : fetches;
  request.feeds.resize(feeds.size());
  views.resize(feeds.size());
  for (size_t index = 0; const auto& [name, tensor] : feeds) {
    request.feeds[index] = name;
    core::TensorView& view = views[index++];
    view.type.dtype = static_cast<core::DataType>(tensor.dtype());
    view.type.shape = core::Shape(tensor.shape());
    if (view.type.lod.levels() != tensor.lod()) view.type.lod = core::Lod(tensor.lod());
    view.data = tensor.data_.get();
  }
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
