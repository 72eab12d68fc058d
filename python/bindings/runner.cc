#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <list>

#include "api/session.h"
#include "framework/io/plain_arrays.h"
#include "framework/resolve.h"
#include "platform/error.h"
#include "platform/machine.h"
#include "platform/text.h"
#include "python/bindings/arrays.h"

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

// A program with an executor. Its own state changes only under the GIL.
class Runner {
 public:
  // A loaded model.
  Runner(const std::shared_ptr<core::Session>& session, nb::object convert)
      : program_(session->program()),
        scope_(session, &session->scope()),
        executor_(session, &session->executor()),
        convert_(std::move(convert)) {}

  // A fluid program.
  Runner(nb::handle data, std::shared_ptr<core::Scope> scope, const std::string& device, int threads,
         const std::string& passes, nb::object convert)
      : scope_(std::move(scope)), convert_(std::move(convert)), follows_fluid_(true) {
    core::Program program = ProgramFromData(data);
    core::ResolveOpsOrFail(program, program.StampedRelease(), *core::CpuBackend().registry);
    program_ = std::make_shared<const core::Program>(std::move(program));
    const std::optional<int> gpu = core::ParseDevice(device);
    const core::Backend backend = gpu ? core::GpuBackend(*gpu) : core::CpuBackend();
    executor_ = std::make_shared<core::Executor>(
        *backend.registry, *scope_,
        core::ExecutorOptions{.threads = threads, .passes = core::PassSet::Parse(passes), .device = backend.device});
  }

  const core::Program& program() const { return *program_; }

  nb::list Run(const nb::dict& feeds, const nb::list& fetches, bool with_lod) {
    std::vector<BorrowedArray> arrays(feeds.size());
    std::vector<Feed> given;
    std::vector<core::TensorView> views;
    given.reserve(arrays.size());
    views.reserve(arrays.size());
    for (const auto [key, value] : feeds) {
      const std::string_view name = NameIn(key);
      const core::VarDesc* var = program_->FindVar(name);
      if (follows_fluid_ && var == nullptr) {
        Warn(fmt::format("the program has no variable called {}, so that feed is left out", core::Quote(name)));
        continue;
      }
      const core::TensorView view = Borrow(key, value, var, arrays.at(views.size()));
      if (follows_fluid_ && var->persistable) {
        WithoutGil([&] { scope_->Set(std::string(name), view); });
        continue;
      }
      given.push_back({name, view.type.shape.rank()});
      views.push_back(view);
    }
    const std::shared_ptr<const core::Request> request = FindRequest(given, fetches);
    std::vector<core::Tensor> tensors;
    WithoutGilInterruptibly([&] { executor_->Run(*request, views, tensors); });

    nb::list results;
    for (size_t i = 0; i < tensors.size(); ++i) {
      core::RequireValue(request->fetches[i], tensors[i]);
      results.append(ToNumpy(std::move(tensors[i]), with_lod));
    }
    return results;
  }

 private:
  struct Feed {
    std::string_view name;
    int rank;
  };

  struct Known {
    std::vector<int> ranks;
    std::shared_ptr<const core::Request> request;
  };

  static void Warn(const std::string& message) {
    if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 2) != 0) throw nb::python_error();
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
  std::shared_ptr<core::Executor> executor_;
  nb::object convert_;
  bool follows_fluid_ = false;
  std::list<Known> requests_;
};

Runner LoadModel(const nb::bytes& path, const nb::bytes& params, const nb::bytes& startup, int threads,
                 const std::string& device, const std::string& passes, const std::string& paddle_version,
                 bool keep_subnormals, bool tf32, nb::object convert) {
  const ModelOptions options{StringOf(params), StringOf(startup), threads,         device,
                             passes,           paddle_version,    keep_subnormals, tf32};
  std::shared_ptr<core::Session> session;
  WithoutGilInterruptibly([&, file = StringOf(path)] { session = std::make_shared<core::Session>(file, options); });
  return {session, std::move(convert)};
}

}  // namespace

void BindRunner(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def(
          nb::init<nb::handle, std::shared_ptr<core::Scope>, const std::string&, int, const std::string&, nb::object>())
      .def_prop_ro("inputs", [](const Runner& runner) { return runner.program().InputNames(); })
      .def_prop_ro("outputs", [](const Runner& runner) { return runner.program().DefaultFetches(); })
      .def("run", &Runner::Run)
      .def("declared_type", [](const Runner& runner, const std::string& name) {
        const core::VarDesc* var = runner.program().FindVar(name);
        if (var == nullptr || !var->dtype) return nb::make_tuple("float32", nb::list());
        return nb::make_tuple(core::NameOf(*var->dtype), std::vector<int64_t>(var->shape.begin(), var->shape.end()));
      });
  module.def("load_model", LoadModel);
  module.def("available_cpus", core::AvailableCpus);
  module.def("require_gpu", [](int ordinal) { WithoutGil([&] { core::GpuBackend(ordinal); }); });
}

}  // namespace scull::python
