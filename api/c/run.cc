// A step on the caller's buffers.
#include <cstring>

#include "api/c/boundary.h"
#include "api/c/model_handle.h"
#include "api/public_step.h"
#include "platform/text.h"

struct scull_results {  // NOLINT(readability-identifier-naming): the name is C's.
  struct Kept {
    scull::core::Tensor tensor;
    std::vector<scull_lod_level> lod;
  };
  std::vector<Kept> kept;
};

namespace scull::c {
namespace {

static_assert(SCULL_MAX_RANK == core::kMaxRank);

[[noreturn]] void FailAt(const scull_tensor& tensor, scull_status status, const std::string& cause) {
  throw Misuse(status, fmt::format("{}: {}", core::Quote(tensor.name), cause));
}

template <typename T>
std::span<T> ListOf(T* first, size_t count, const char* argument) {
  if (first == nullptr && count > 0) FailNull(argument);
  return {first, count};
}

void SetName(const scull_tensor& tensor, std::string& name) {
  if (name != &NotNull(tensor.name, "a tensor's name")) name = tensor.name;
}

core::Lod LodOf(const scull_tensor& tensor) {
  if (tensor.lod_levels == 0) return {};
  std::vector<core::Lod::Level> levels;
  for (const scull_lod_level& level : ListOf(tensor.lod, tensor.lod_levels, "a tensor's lod")) {
    const std::span offsets = ListOf(level.offsets, level.count, "a level's offsets");
    levels.emplace_back(offsets.begin(), offsets.end());
  }
  return core::Lod(std::move(levels));
}

void View(const scull_tensor& input, core::TensorView& view) {
  const std::optional<core::DataType> dtype = core::DataTypeFromPaddle(input.dtype);
  if (!dtype)
    FailAt(input, SCULL_INVALID_ARGUMENT, fmt::format("{} is no dtype; use one such as SCULL_FLOAT32", input.dtype));
  if (input.rank < 0 || input.rank > core::kMaxRank)
    FailAt(input, SCULL_INVALID_ARGUMENT,
           fmt::format("its rank is {}; it must be from 0 to {}", input.rank, core::kMaxRank));
  view.type.dtype = *dtype;
  view.type.shape = core::Shape(std::span<const int64_t>(input.shape, input.rank));
  view.data = input.data;
  try {
    view.type.lod = LodOf(input);
    view.type.RequireValid();
  } catch (const core::Error& error) {
    FailAt(input, SCULL_INVALID_ARGUMENT, error.what());
  }
  const size_t bytes = view.type.bytes();
  if (bytes == 0) return;
  if (input.data == nullptr || reinterpret_cast<uintptr_t>(input.data) % SizeOf(PartOf(*dtype)) != 0)
    FailAt(input, SCULL_INVALID_ARGUMENT, "its data is NULL or misaligned; it must point to elements of its type");
  if (input.capacity < bytes) {
    FailAt(input, SCULL_BUFFER_TOO_SMALL,
           fmt::format("{} takes {} bytes, but its capacity is {}", view.type.ToString(), bytes, input.capacity));
  }
}

// Kernels write whole vectors at aligned addresses, and may do so before they have read all their inputs.
bool CanBeWrittenInPlace(const scull_tensor& output, std::span<const scull_tensor> inputs) {
  const auto start = reinterpret_cast<uintptr_t>(output.data);
  return start % core::kCacheLineBytes == 0 && std::ranges::none_of(inputs, [&](const scull_tensor& input) {
           const auto other = reinterpret_cast<uintptr_t>(input.data);
           return start < other ? other - start < output.capacity : start - other < input.capacity;
         });
}

core::Tensor RoomFor(const scull_tensor& output, std::span<const scull_tensor> inputs, bool has_owner) {
  if (output.capacity == 0 && !has_owner)
    FailAt(output, SCULL_INVALID_ARGUMENT, "it has no capacity; give it a buffer, or give `results` to hold one");
  if (output.capacity == 0) return {};
  if (output.data == nullptr)
    FailAt(output, SCULL_INVALID_ARGUMENT, "its data is NULL; give a buffer, or a capacity of 0");
  if (!CanBeWrittenInPlace(output, inputs)) return {};
  return core::Tensor(core::Memory::Borrowing(output.data, output.capacity));
}

void FillBuffer(const core::Tensor& result, const scull_tensor& output) {
  const core::TensorType& type = result.type();
  if (output.dtype != static_cast<int32_t>(type.dtype)) {
    FailAt(output, SCULL_INVALID_ARGUMENT,
           fmt::format("it is {}, but its buffer's dtype is {}; set that to {}", type.ToString(), output.dtype,
                       static_cast<int>(type.dtype)));
  }
  const size_t bytes = type.bytes();
  if (output.capacity < bytes) {
    FailAt(output, SCULL_BUFFER_TOO_SMALL,
           fmt::format("{} takes {} bytes, but its capacity is {}", type.ToString(), bytes, output.capacity));
  }
  if (result.data() != output.data && bytes > 0) std::memcpy(output.data, result.data(), bytes);
}

void Keep(core::Tensor result, scull_tensor& output, scull_results& owner) {
  auto& [tensor, lod] = owner.kept.emplace_back(scull_results::Kept{std::move(result)});
  for (const core::Lod::Level& level : tensor.type().lod.levels()) lod.push_back({level.data(), level.size()});
  output.lod = lod.data();
  output.lod_levels = lod.size();
  if (output.capacity > 0) return;
  output.dtype = static_cast<int32_t>(tensor.dtype());
  output.data = tensor.data();
}

void RunStep(core::Session& session, std::span<const scull_tensor> inputs, std::span<scull_tensor> outputs,
             scull_results** results) {
  core::PublicStep step(session);
  step.request.feeds.resize(inputs.size());
  step.feeds.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    SetName(inputs[i], step.request.feeds[i]);
    if (std::count(step.request.feeds.data(), &step.request.feeds[i], step.request.feeds[i]) > 0)
      FailAt(inputs[i], SCULL_INVALID_ARGUMENT, "it is among the inputs twice; give it once");
    View(inputs[i], step.feeds[i]);
  }
  step.request.fetches.resize(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    SetName(outputs[i], step.request.fetches[i]);
    step.results.push_back(RoomFor(outputs[i], inputs, results != nullptr));
  }
  step.Run();

  // All the shapes come first, so that a caller can enlarge every short buffer at once.
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].rank = step.results[i].shape().rank();
    std::ranges::copy(step.results[i].shape(), outputs[i].shape);
    outputs[i].lod = nullptr;
    outputs[i].lod_levels = 0;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].capacity > 0) FillBuffer(step.results[i], outputs[i]);
  }
  if (results == nullptr) return;
  auto owner = std::make_unique<scull_results>();
  owner->kept.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) Keep(std::move(step.results[i]), outputs[i], *owner);
  *results = owner.release();
}

}  // namespace
}  // namespace scull::c

scull_status scull_model_run(const scull_model* model, const scull_tensor* inputs, size_t input_count,
                             scull_tensor* outputs, size_t output_count, scull_results** results, char** message) {
  using namespace scull::c;
  if (results != nullptr) *results = nullptr;
  return Guarded(message, [&] {
    RunStep(*NotNull(model, "model").session, ListOf(inputs, input_count, "inputs"),
            ListOf(outputs, output_count, "outputs"), results);
  });
}

void scull_results_free(scull_results* results) { delete results; }
