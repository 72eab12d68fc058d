#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <nanobind/stl/optional.h>
#include <algorithm>
#include <list>

#include "api/exec/settings.h"
#include "api/exec/whole_run.h"
#include "api/places.h"
#include "api/tuning/precision_request.h"
#include "framework/program/io/model_name.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/plain_arrays.h"
#include "framework/program/resolve.h"
#include "platform/error.h"
#include "platform/os/machine.h"
#include "platform/text.h"
#include "python/bindings/arrays.h"
#include "python/bindings/loaded_model.h"

namespace scull::python {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kMostRequestsKept = 64;

std::string_view NameIn(nb::handle text) {
  Py_ssize_t size = 0;
  const char* data = nb::isinstance<nb::str>(text) ? PyUnicode_AsUTF8AndSize(text.ptr(), &size) : nullptr;
  if (data == nullptr) {
    PyErr_Clear();
    throw nb::type_error(
        fmt::format("feeds and fetches are named by strings, not by {}", nb::repr(text).c_str()).c_str());
  }
  return {data, static_cast<size_t>(size)};
}

const std::string& FeedsFolder() { return core::InheritedExecSettings().feeds_folder; }

// A program with an executor. Its own state changes only under the GIL.
class Runner {
 public:
  // A loaded model.
  Runner(const std::shared_ptr<LoadedModel>& model, nb::object convert)
      : program_(model->session.program()),
        scope_(model, &model->session.scope()),
        executor_(model, &model->session.executor()),
        convert_(std::move(convert)) {
    if (!FeedsFolder().empty()) keeper_.emplace(FeedsFolder(), model->identity);
  }

  // A fluid program. `devices` has one for each place, and `scale` is set by with_data_parallel, to the number of a
  // GradientScaleStrategy.
  Runner(nb::handle data, const nb::bytes& loaded_from, std::shared_ptr<core::Scope> scope, const Names& devices,
         std::optional<int> scale, int threads, const std::string& passes, nb::object convert)
      : scope_(std::move(scope)), convert_(std::move(convert)), follows_fluid_(true) {
    using Weights = core::LossWeights;
    core::Program program = ProgramFromData(data);
    if (!FeedsFolder().empty())
      keeper_.emplace(FeedsFolder(), core::ModelIdentity{.digest = core::DigestOfOps(program)});
    core::ResolveOpsOrFail(program, program.StampedRelease(), *core::CpuBackend().registry);
    core::NameModel(program, StringOf(loaded_from));
    program_ = std::make_shared<const core::Program>(std::move(program));
    std::vector<std::optional<int>> gpus;
    for (const std::string& device : devices) gpus.push_back(core::ParseDevice(device));
    const bool is_saved = loaded_from.size() > 0;
    const Weights weights = !scale ? Weights::kByLoss : *scale == 1 ? Weights::kOne : Weights::kAsInPaddle;
    WithoutGil([&] {
      core::ExecutorOptions options{.threads = threads, .passes = core::PassSet::Parse(passes)};
      // Only a saved model follows `scull exec`. A script's own programs may still be learning.
      if (is_saved && !gpus.empty()) {
        core::PrecisionRequest request({}, *program_, gpus[0].has_value());
        request.FindLayers(*program_, *scope_);
        options.precision = request.precision();
        options.tuned = request.tuned();
      }
      executor_ = core::MakeExecutor(*scope_, options, gpus,
                                     /*joins_ranks=*/scale || core::IsTraining(*program_), weights);
    });
  }

  const core::Program& program() const { return *program_; }

  nb::list Run(const nb::dict& feeds, const nb::list& fetches, bool with_lod) {
    const Batch batch = BorrowBatch(feeds);
    const std::shared_ptr<const core::Request> request = FindRequest(batch.given, fetches);
    core::Results results;
    WithoutGilInterruptibly([&] {
      core::whole_run::BeforeStep();
      executor_->Run(*request, batch.views, results);
      if (keeper_) keeper_->Offer(request->feeds, batch.views);
    });
    return ToList(*request, results, with_lod);
  }

  void ShrinkMemory() {
    WithoutGil([&] { executor_->ShrinkMemory(); });
  }

  // Of one batch, or of one for each place, with the same names in the same order. Gives a list for each place, or
  // just one of the joined results.
  nb::list RunApart(const std::vector<nb::dict>& feeds, const nb::list& fetches, bool with_lod, bool joins) {
    core::Require(feeds.size() == 1 || std::ssize(feeds) == executor_->place_count(),
                  "the feed is a list of {} for {}; give a dict for each place, or one dict to split", feeds.size(),
                  core::Count(executor_->place_count(), "place"));
    std::list<Batch> batches;
    std::vector<core::ParallelExecutor::Feeds> views;
    views.reserve(feeds.size());
    for (const nb::dict& feed : feeds) views.emplace_back(batches.emplace_back(BorrowBatch(feed)).views);
    const std::shared_ptr<const core::Request> request = FindRequest(batches.front().given, fetches);
    std::vector<core::Results> by_place;
    WithoutGilInterruptibly([&] {
      core::whole_run::BeforeStep();
      by_place = executor_->RunApart(*request, views);
      if (keeper_) keeper_->Offer(request->feeds, batches.front().views);
    });
    if (joins && executor_->place_count() > 1) {
      core::Results joined;
      core::JoinPlaces(*request, by_place, joined);
      by_place.resize(1);
      by_place[0] = std::move(joined);
    }
    nb::list lists;
    for (core::Results& results : by_place) lists.append(ToList(*request, results, with_lod));
    return lists;
  }

 private:
  struct Feed {
    std::string_view name;
    int rank;
  };

  struct Batch {
    std::vector<BorrowedArray> arrays;
    std::vector<Feed> given;
    std::vector<core::TensorView> views;
  };

  struct Known {
    std::vector<int> ranks;
    std::shared_ptr<const core::Request> request;
  };

  static void Warn(const std::string& message) {
    if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 2) != 0) throw nb::python_error();
  }

  static nb::list ToList(const core::Request& request, core::Results& tensors, bool with_lod) {
    nb::list results;
    for (size_t i = 0; i < tensors.size(); ++i) {
      core::RequireValue(request.fetches[i], tensors[i]);
      results.append(ToNumpy(std::move(tensors[i]), with_lod));
    }
    return results;
  }

  Batch BorrowBatch(const nb::dict& feeds) const {
    Batch batch{std::vector<BorrowedArray>(feeds.size())};
    batch.given.reserve(feeds.size());
    batch.views.reserve(feeds.size());
    for (const auto [key, value] : feeds) {
      const std::string_view name = NameIn(key);
      const core::VarDesc* var = program_->FindVar(name);
      if (follows_fluid_ && var == nullptr) {
        Warn(fmt::format("the program has no variable called {}, so that feed is left out", core::Quote(name)));
        continue;
      }
      const core::TensorView view = Borrow(key, value, var, batch.arrays.at(batch.views.size()));
      if (follows_fluid_ && var->persistable) {
        WithoutGil([&] { scope_->Set(std::string(name), view); });
        continue;
      }
      batch.given.push_back({name, view.type.shape.rank()});
      batch.views.push_back(view);
    }
    return batch;
  }

  core::TensorView Borrow(nb::handle name, nb::handle value, const core::VarDesc* var, BorrowedArray& array) const {
    const std::optional<core::DataType> declared = var != nullptr ? var->dtype : std::nullopt;
    if (const auto view = array.TryBorrow(value); view && view->type.dtype == declared) return *view;
    const nb::object converted = declared ? convert_(name, value, core::NameOf(*declared)) : convert_(name, value);
    try {
      return array.BorrowSequences(converted);
    } catch (const core::Error& error) {
      core::Fail("{}: the feed {}: {}", core::Printable(program_->path), core::Quote(NameIn(name)), error.what());
    }
  }

  // A fetch is a name, or a fluid variable.
  static nb::object FetchName(nb::handle fetch) {
    return nb::isinstance<nb::str>(fetch) ? nb::borrow(fetch) : nb::getattr(fetch, "name", fetch);
  }

  static bool Matches(const Known& known, const std::vector<Feed>& feeds, const nb::list& fetches) {
    const core::Request& request = *known.request;
    if (request.feeds.size() != feeds.size() || request.fetches.size() != fetches.size()) return false;
    for (size_t i = 0; i < feeds.size(); ++i) {
      if (request.feeds[i] != feeds[i].name || known.ranks[i] != feeds[i].rank) return false;
    }
    for (size_t i = 0; i < request.fetches.size(); ++i) {
      if (request.fetches[i] != NameIn(FetchName(fetches[i]))) return false;
    }
    return true;
  }

  std::shared_ptr<const core::Request> FindRequest(const std::vector<Feed>& feeds, const nb::list& fetches) {
    for (const Known& known : requests_) {
      if (Matches(known, feeds, fetches)) return known.request;
    }
    core::Request request{.program = follows_fluid_ ? Accepting(feeds) : program_};
    std::vector<int> ranks;
    for (const Feed& feed : feeds) {
      request.feeds.emplace_back(feed.name);
      ranks.push_back(feed.rank);
    }
    for (const nb::handle fetch : fetches) request.fetches.emplace_back(NameIn(FetchName(fetch)));
    if (requests_.size() == kMostRequestsKept) requests_.pop_back();
    requests_.push_front({std::move(ranks), std::make_shared<const core::Request>(std::move(request))});
    return requests_.front().request;
  }

  // Paddle takes a feed for any variable, and checks it only if that comes from fluid.data.
  std::shared_ptr<const core::Program> Accepting(const std::vector<Feed>& feeds) const {
    const Names inputs = program_->InputNames();
    std::shared_ptr<core::Program> copy;
    for (const Feed& feed : feeds) {
      const core::VarDesc& declared = *program_->FindVar(feed.name);
      const bool fits = declared.shape.rank() == feed.rank && std::ranges::count(inputs, feed.name) > 0;
      if (declared.is_feed || fits) continue;
      if (!copy) copy = std::make_shared<core::Program>(*program_);
      core::VarDesc& var = copy->blocks[0].vars.find(feed.name)->second;
      var.is_feed = true;
      var.shape = core::Shape(std::vector<int64_t>(feed.rank, -1));
    }
    return copy ? copy : program_;
  }

  std::shared_ptr<const core::Program> program_;
  std::shared_ptr<core::Scope> scope_;
  std::shared_ptr<core::ParallelExecutor> executor_;
  nb::object convert_;
  bool follows_fluid_ = false;
  std::list<Known> requests_;
  std::optional<core::FeedKeeper> keeper_;
};

}  // namespace

void BindRunner(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const std::shared_ptr<LoadedModel>&, nb::object>())
      .def(nb::init<nb::handle, const nb::bytes&, std::shared_ptr<core::Scope>, const Names&, std::optional<int>, int,
                    const std::string&, nb::object>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def_prop_ro("inputs", [](const Runner& runner) { return runner.program().InputNames(); })
      .def_prop_ro("outputs", [](const Runner& runner) { return runner.program().DefaultFetches(); })
      .def("run", &Runner::Run)
      .def("shrink_memory", &Runner::ShrinkMemory)
      .def("run_apart", &Runner::RunApart)
      .def("declared_type", [](const Runner& runner, const std::string& name) {
        const core::VarDesc* var = runner.program().FindVar(name);
        if (var == nullptr || !var->dtype) return nb::make_tuple("float32", nb::list());
        return nb::make_tuple(core::NameOf(*var->dtype), std::vector<int64_t>(var->shape.begin(), var->shape.end()));
      });
  module.def("available_cpus", core::AvailableCpus);
  module.def("is_first_rank", core::IsFirstRank);
  module.def("rank_count", [] { return core::CurrentLaunch() ? core::CurrentLaunch()->ranks : 1; });
  module.def("count_gpus", [] {
    int count = 0;
    WithoutGil([&] { count = core::CountGpus(); });
    return count;
  });
  module.def("require_gpu", [](int ordinal) { WithoutGil([&] { core::GpuBackend(ordinal, "fluid.CPUPlace()"); }); });
}

}  // namespace scull::python
