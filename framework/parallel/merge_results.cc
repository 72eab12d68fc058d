#include "framework/parallel/shards.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <unordered_set>

#include "framework/parallel/messages.h"
#include "framework/program/batch_reduction.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using Parts = std::span<const Tensor* const>;

Lod JoinLods(Parts parts) {
  std::vector<Lod::Level> levels(parts[0]->type().lod.levels().size(), Lod::Level{0});
  for (const Tensor* part : parts) {
    for (size_t level = 0; level < levels.size(); ++level) {
      const int64_t base = levels[level].back();
      for (const int64_t offset : std::span(part->type().lod.levels()[level]).subspan(1))
        levels[level].push_back(base + offset);
    }
  }
  return Lod(std::move(levels));
}

Shape RowsOf(const Tensor& tensor) { return tensor.shape().rank() == 0 ? Shape{1} : tensor.shape(); }

// NOLINTNEXTLINE(misc-no-recursion): an array's elements are no arrays.
void Concatenate(const std::string& name, Parts parts, Tensor& joined) {
  const TensorType& first = parts[0]->type();
  Shape shape = RowsOf(*parts[0]);
  shape[0] = 0;
  for (const Tensor* part : parts) {
    const TensorType& type = part->type();
    Shape like = RowsOf(*part);
    shape[0] += like[0];
    like[0] = shape[0];
    if (type.dtype != first.dtype || type.form != first.form || like != shape ||
        type.lod.levels().size() != first.lod.levels().size() || type.array.size() != first.array.size()) {
      Fail(
          "the fetch {} is {} for one piece of the batch and {} for another, which cannot be joined; fetch something "
          "else, or in Python give return_merged=False",
          Quote(name), first.ToString(), type.ToString());
    }
  }
  if (first.form == Form::kDense) {
    joined.Reset({.dtype = first.dtype, .shape = shape, .lod = JoinLods(parts)});
    char* to = joined.data<char>();
    for (const Tensor* part : parts) to = std::copy_n(part->data<char>(), part->type().bytes(), to);
    return;
  }
  TensorType type = first;
  for (int64_t index = 0; index < first.array.size(); ++index) {
    std::vector<const Tensor*> elements;
    for (const Tensor* part : parts) {
      if (const auto element = part->type().array.at(index)) elements.push_back(element.get());
    }
    if (elements.empty()) continue;
    const auto element = std::make_shared<Tensor>();
    Concatenate(name, elements, *element);
    type.array = type.array.With(index, element);
  }
  joined.Reset(type);
}

// Those that differ with the shard of the batch.
std::unordered_set<std::string> VariablesOfTheBatch(const Request& request) {
  std::unordered_set<std::string> names(request.feeds.begin(), request.feeds.end());
  const auto is_state = [&](const std::string& name) {
    const VarDesc* var =
        request.program->FindVar(name.substr(0, name.ends_with("@GRAD") ? name.size() - 5 : name.size()));
    return var != nullptr && var->persistable;
  };
  for (const OpDesc& op : request.program->blocks[0].ops) {
    bool reads_batch = false;
    for (const Arguments* read : {&op.inputs, &op.tensor_attrs}) {
      for (const auto& [slot, inputs] : *read)
        reads_batch |= std::ranges::any_of(inputs, [&](const std::string& name) { return names.contains(name); });
    }
    for (const auto& [slot, outputs] : op.outputs) {
      for (const std::string& name : outputs) {
        if (reads_batch && !is_state(name)) names.insert(name);
      }
    }
  }
  return names;
}

}  // namespace

void JoinPlaces(const Request& request, std::span<const Results> by_place, Results& joined) {
  joined.resize(request.fetches.size());
  for (size_t fetch = 0; fetch < joined.size(); ++fetch) {
    std::vector<const Tensor*> parts;
    for (const Results& results : by_place) parts.push_back(&results[fetch]);
    Concatenate(request.fetches[fetch], parts, joined[fetch]);
  }
}

RankMerger::RankMerger(const Request& request) {
  const std::unordered_set<std::string> of_batch = VariablesOfTheBatch(request);
  for (const std::string& name : request.fetches) {
    const VarDesc* var = request.program->FindVar(name);
    rules_.push_back({name, !of_batch.contains(name), BatchReductionOf(*request.program, name).is_sum,
                      var != nullptr && var->shape.rank() > 0 && var->shape[0] < 0});
  }
}

bool RankMerger::Merge(Communicator& ranks, double share, Results& results) const {
  std::string own;
  AppendNumber(std::bit_cast<int64_t>(share), own);
  for (size_t fetch = 0; fetch < rules_.size() && share > 0; ++fetch) {
    if (rules_[fetch].is_shared) continue;
    const TensorType& type = results[fetch].type();
    if (type.form != Form::kDense)
      Fail("the fetch {} is {}, which ranks cannot join; fetch a tensor", Quote(rules_[fetch].name), type.ToString());
    AppendTensor(results[fetch].view(), own);
  }
  const std::vector<std::string> gathered = ranks.AllGather(own);
  std::vector<std::string_view> rests;
  std::vector<double> shares;
  for (std::string_view bytes : gathered) {
    if (const auto theirs = std::bit_cast<double>(TakeNumber(bytes)); theirs > 0) {
      shares.push_back(theirs);
      rests.push_back(bytes);
    }
  }
  for (size_t fetch = 0; fetch < rules_.size() && !rests.empty(); ++fetch) {
    if (rules_[fetch].is_shared) continue;
    std::vector<Tensor> tensors;
    std::vector<const Tensor*> parts;
    tensors.reserve(rests.size());
    parts.reserve(rests.size());
    for (std::string_view& rest : rests) parts.push_back(&tensors.emplace_back(TakeTensor(rest)));
    results[fetch] = Combine(rules_[fetch], parts, shares);
  }
  return !rests.empty();
}

Tensor RankMerger::Combine(const Rule& rule, Parts parts, std::span<const double> shares) {
  const auto is_a_number = [&](const Tensor* part) {
    const TensorType& type = part->type();
    return type.shape.rank() <= 1 && type.shape.numel() == 1 && type.lod.empty() && type.dtype == parts[0]->dtype();
  };
  Tensor merged;
  if (rule.has_open_size || !std::ranges::all_of(parts, is_a_number)) {
    Concatenate(rule.name, parts, merged);
    return merged;
  }
  merged = Tensor(parts[0]->view());
  if (merged.dtype() == DataType::kFloat16) return merged;
  const double total_share = std::accumulate(shares.begin(), shares.end(), 0.0);
  VisitDataType(merged.dtype(), [&]<typename T>(T) {
    // A whole number is a count, such as that of the right answers.
    const bool adds_up = rule.is_sum || std::is_integral_v<T>;
    double sum = 0;
    for (size_t i = 0; i < parts.size(); ++i)
      sum += static_cast<double>(*parts[i]->data<T>()) * (adds_up ? 1 : shares[i] / total_share);
    *merged.data<T>() = static_cast<T>(sum);
  });
  return merged;
}

}  // namespace scull::core
