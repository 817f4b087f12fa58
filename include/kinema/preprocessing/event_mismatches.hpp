#pragma once

#include <span>
#include <vector>

#include "kinema/preprocessing/events.hpp"

namespace kinema {

/// The options that declare exactly the discrete columns and the grippers of `timeline`.
EventOptions declare_event_columns(const EventTimeline& timeline);

/// The indices of the recordings whose events differ in number or direction from the most common
/// ones, in the columns of `timeline`. That is the timeline of a model of them that is not cyclic.
std::vector<Index> find_event_mismatches(std::span<const Trajectory> recordings,
                                         const EventTimeline& timeline);

}  // namespace kinema
