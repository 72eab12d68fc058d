#include "framework/parallel/parallel_executor.h"

#include <glog/logging.h>

#include <algorithm>
#include <cfloat>

#include "framework/parallel/messages.h"
#include "framework/parallel/shards.h"
#include "framework/parallel/shared_state.h"
#include "platform/collective/place_group.h"
#include "platform/collective/replica.h"
#include "platform/error.h"
#include "platform/os/machine.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr size_t kMostRequestsKept = 16;

}  // namespace

struct ParallelExecutor::Prepared {
  Request request;
  Fingerprint fingerprint;
  SharedState state;
  RankMerger merger;
};

ParallelExecutor::ParallelExecutor(const OpRegistry& registry, Scope& scope, const ExecutorOptions& options,
                                   Places places)
    : scope_(scope),
      places_(std::move(places)),
      settings_(fmt::format("{} {} {} {}", places_.devices.size(), places_.devices.at(0) != nullptr,
                            static_cast<int>(places_.weights), options.passes.ToString())) {
  const auto count = static_cast<int>(places_.devices.size());
  if (count > 1) group_ = std::make_unique<PlaceGroup>(count);
  ExecutorOptions each = options;
  // Each place has a thread of its own, and they share a pool of the rest.
  if (count > 1) each.threads = std::max(1, (options.threads != 0 ? options.threads : AvailableCpus()) - count + 1);
  const std::lock_guard lock(scope.places_mutex());
  for (int place = 0; place < count; ++place) {
    if (group_ || places_.ranks != nullptr) {
      replicas_.push_back(
          std::make_unique<Replica>(group_ ? &group_->member(place) : nullptr, places_.ranks, places_.weights));
      each.replica = replicas_.back().get();
    }
    each.device = places_.devices[place];
    executors_.push_back(std::make_unique<Executor>(registry, scope.OfPlace(place), each));
  }
}

ParallelExecutor::~ParallelExecutor() = default;

void ParallelExecutor::Run(const Request& request, Feeds feeds, Results& results) {
  if (IsAlone()) return executors_[0]->Run(request, feeds, results);
  std::vector<Results> by_place = RunApart(request, {&feeds, 1});
  if (group_) return JoinPlaces(request, by_place, results);
  results = std::move(by_place[0]);
}

void ParallelExecutor::ShrinkMemory() {
  for (const std::unique_ptr<Executor>& executor : executors_) executor->ShrinkMemory();
}

void ParallelExecutor::Check(const Request& request, Feeds feeds) {
  if (IsAlone()) return executors_[0]->Check(request, feeds);
  const BatchShard shard = Split(request, {&feeds, 1})[0];
  try {
    executors_[0]->Check(request, shard.feeds);
  } catch (Error& error) {
    error.AddNote(WhichShard(0, shard, WholeBatch(request, feeds).samples));
    throw;
  }
}

std::vector<Results> ParallelExecutor::RunApart(const Request& request, std::span<const Feeds> batches) {
  std::vector<Results> by_place(place_count());
  if (IsAlone()) {
    executors_[0]->Run(request, batches[0], by_place[0]);
    return by_place;
  }
  const std::vector<BatchShard> shards = Split(request, batches);
  const std::unique_lock job = places_.ranks != nullptr ? places_.ranks->Lock() : std::unique_lock<std::mutex>();
  const std::lock_guard lock(scope_.places_mutex());
  profiler::CountStep();
  profiler::Event step(profiler::StepName(), request.program->model);
  Prepared& prepared = Prepare(request);
  std::vector<profiler::StepKind> kinds(place_count());
  std::vector<Results> kept;
  try {
    const int64_t samples = OpenStep(prepared, shards);
    const auto run = [&](int place) {
      try {
        kinds[place] = executors_[place]->RunWithinStep(request, shards[place].feeds, by_place[place]);
      } catch (Error& error) {
        error.AddNote(WhichShard(place, shards[place], samples));
        throw;
      }
    };
    group_ ? group_->RunOnAll(run) : run(0);
    for (int place = 0; place < place_count(); ++place) {
      const double share = shards[place].is_padding ? 0 : std::max(replicas_[place]->share, DBL_MIN);
      if (places_.ranks != nullptr ? prepared.merger.Merge(*places_.ranks, share, by_place[place]) : share > 0)
        kept.push_back(std::move(by_place[place]));
    }
  } catch (...) {
    if (places_.ranks != nullptr) places_.ranks->Abandon(TextOfCurrentException());
    prepared.state.Forget();
    for (const std::unique_ptr<Replica>& replica : replicas_) replica->LeaveDeviceGroup();
    throw;
  }
  step.set_outcome(static_cast<uint32_t>(std::ranges::max(kinds)));
  return kept;
}

// A batch is split among the places, and each shard among the ranks.
std::vector<BatchShard> ParallelExecutor::Split(const Request& request, std::span<const Feeds> batches) const {
  CHECK(batches.size() == 1 || std::ssize(batches) == place_count());
  std::vector<BatchShard> shards;
  const BatchShard first = WholeBatch(request, batches[0]);
  for (int place = 0; place < place_count(); ++place) {
    BatchShard shard = batches.size() == 1 ? ShardOf(first, place, place_count()) : WholeBatch(request, batches[place]);
    if (const Ranks* ranks = places_.ranks) shard = ShardOf(shard, ranks->index(), ranks->size());
    shards.push_back(std::move(shard));
  }
  return shards;
}

ParallelExecutor::Prepared& ParallelExecutor::Prepare(const Request& request) {
  if (const auto known = std::ranges::find(prepared_, request, &Prepared::request); known != prepared_.end())
    return *known;
  if (prepared_.size() == kMostRequestsKept) prepared_.pop_back();
  prepared_.push_front({request, {request, settings_}, {*request.program, scope_, place_count()}, RankMerger(request)});
  return prepared_.front();
}

int64_t ParallelExecutor::OpenStep(Prepared& prepared, std::span<const BatchShard> shards) {
  StepOpening opening{.needs_sharing = !prepared.state.IsShared()};
  for (const BatchShard& shard : shards) {
    opening.samples += shard.samples;
    for (const TensorView& feed : shard.feeds) opening.has_sequences |= !feed.type.lod.empty();
  }
  if (places_.ranks != nullptr) opening = Agree(*places_.ranks, prepared.request, prepared.fingerprint, opening);
  if (opening.needs_sharing) prepared.state.Share(places_.ranks);
  const int replicas = place_count() * (places_.ranks != nullptr ? places_.ranks->size() : 1);
  for (int place = 0; place < place_count(); ++place) {
    replicas_[place]->has_sequences = opening.has_sequences;
    replicas_[place]->share = opening.samples > 0
                                  ? static_cast<double>(shards[place].samples) / static_cast<double>(opening.samples)
                                  : 1.0 / replicas;
  }
  return opening.samples;
}

std::string ParallelExecutor::WhichShard(int place, const BatchShard& shard, int64_t samples) const {
  std::vector<std::string> where;
  if (group_) where.push_back(fmt::format("place {} of {}", place, place_count()));
  if (const Ranks* ranks = places_.ranks) where.push_back(fmt::format("rank {} of {}", ranks->index(), ranks->size()));
  return fmt::format("on {}, with {} of the batch's {}", Join(where, " on "), shard.samples, Count(samples, "sample"));
}

}  // namespace scull::core
