#pragma once

// The headers needed to `save` and `load` a skill library.

#include "kinema/io/model_file.hpp"
#include "kinema/recognition/skill_library.hpp"
