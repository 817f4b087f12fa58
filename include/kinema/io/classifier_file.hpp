#pragma once

// The headers needed to `save` and `load` a classifier, a regressor or an encoder.

#include "kinema/io/model_file.hpp"
#include "kinema/recognition/classifier.hpp"
#include "kinema/recognition/regressor.hpp"
