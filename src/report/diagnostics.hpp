#pragma once

#include "report/html.hpp"
#include "report/overlay.hpp"

namespace kinema::report {

/// Adds the overlay's distances from the model's mean, and its coverage by the band.
void add_diagnostics(Page& page, const PrimitiveView& model, const Overlay& overlay);

}  // namespace kinema::report
