#pragma once

#include "framework/program.h"
#include "proto/framework.pb.h"

namespace scull::core {

Program ProgramFromProto(const proto::ProgramDesc& desc, const std::string& path);

}  // namespace scull::core
