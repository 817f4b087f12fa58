#pragma once

// The headers needed to `save` and `load` a DMP.

#include "kinema/io/model_file.hpp"
#include "kinema/primitives/dmp.hpp"
