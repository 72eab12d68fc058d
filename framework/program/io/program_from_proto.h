#pragma once

#include "framework/program/program.h"
#include "proto/framework.pb.h"

namespace scull::core {

Attribute AttributeFromProto(const proto::OpDesc::Attr& attr);
Program ProgramFromProto(const proto::ProgramDesc& desc, const std::string& path);

}  // namespace scull::core
