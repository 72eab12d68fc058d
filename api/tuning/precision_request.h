// Turns --precision and --tuning, from whichever interface, into an executor's options.
#pragma once

#include <memory>
#include <optional>

#include "api/tuning/tuning_file.h"
#include "framework/core/scope.h"
#include "framework/program/program.h"

namespace scull::core {

// With the checksums of the parameters in the scope, and no layers.
TunedModel IdentifyForTuning(const Program& program, Scope& scope);

Precision ParsePrecision(std::string_view text);

class PrecisionRequest {
 public:
  struct Asked {
    std::string precision = "float32";
    std::string tuning;  // A path.
    std::optional<std::string_view> tuning_contents;
    bool tf32 = false;
  };

  // What `scull exec` was given comes before what the application asks for. That is for all of an application's
  // models, so one that it does not suit runs as usual, where a request of the model's own is refused.
  PrecisionRequest(const Asked& asked, const Program& program, bool is_on_gpu);

  Precision precision() const { return precision_; }
  // Null without a tuning. It is empty until the call below.
  std::shared_ptr<const LayerChoices> tuned() const { return layers_; }
  // Call it once the parameters are in the scope. Throws if the tuning is for other weights.
  void FindLayers(const Program& program, Scope& scope);

 private:
  Precision precision_ = Precision::kFloat32;
  bool is_of_exec_ = false;
  std::string path_;
  Tuning tuning_;
  std::shared_ptr<LayerChoices> layers_;
};

}  // namespace scull::core
