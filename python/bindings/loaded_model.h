#pragma once

#include "api/exec/kept_feeds.h"
#include "api/session.h"

namespace scull::python {

// What scull.load has read, from files or from bytes.
struct LoadedModel {
  LoadedModel(const std::string& path, const ModelOptions& options, const core::SessionSetup& setup);

  core::Session session;
  core::ModelIdentity identity;
};

}  // namespace scull::python
