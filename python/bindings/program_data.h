// Between the plain tuples in which Python keeps a program (see _core.pyi) and ProgramDesc.
#pragma once

#include "proto/framework.pb.h"
#include "python/bindings/bindings.h"

namespace scull::python {

// The version stamp of a program that was translated from Paddle 3's JSON.
inline constexpr int64_t kTranslated = -1;

proto::ProgramDesc ProtoFromData(nb::handle program);
// Attributes stay serialized.
nb::tuple DataFromProto(const proto::ProgramDesc& program);

nb::tuple DataOfVariable(const std::string& name, const core::VarDesc& var);
// An attribute that has no plain value is None.
nb::tuple DataOfOp(const core::OpDesc& op);
nb::object ValueOf(const proto::OpDesc::Attr& attr);

}  // namespace scull::python
