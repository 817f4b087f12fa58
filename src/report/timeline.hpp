#pragma once

#include "kinema/recognition/segmentation.hpp"
#include "report/html.hpp"

namespace kinema::report {

/// Adds some of the recording's dimensions above one lane for each label that occurs, then each
/// label's total and the first intervals. The size of the markup is independent of the length.
void add_timeline(Page& page, const Trajectory& recording, const Segmentation& segmentation);

}  // namespace kinema::report
