#pragma once

#include <gflags/gflags.h>

// The flags that several commands take. Each command says in its help what they mean to it.
DECLARE_string(out);
DECLARE_string(format);
DECLARE_int32(threads);
DECLARE_string(model);
DECLARE_bool(wide);
DECLARE_string(shape);
DECLARE_string(sorted_key);
DECLARE_string(paddle_version);
