#pragma once

#include "api/session.h"
#include "scull/scull.h"

struct scull_model {  // NOLINT(readability-identifier-naming): the name is C's.
  std::unique_ptr<scull::core::Session> session;
};
