#pragma once

#include <cmath>

#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "kinema/primitives/event.hpp"
#include "kinema/primitives/obstacle.hpp"

namespace kinema::internal {

/// `validate_obstacle` for a ProMP or a DMP. It also refuses a value in a discrete column, whose
/// weights do not hold its levels, so that a collision would be missed.
void validate_model_obstacle(const auto& model, const Obstacle& obstacle) {
  validate_obstacle(obstacle, model.chart(), model.dimension());
  for (const DiscreteColumn& discrete : model.parameters().discrete_columns) {
    const Index coordinate = model.chart().get_coordinate(discrete.column);
    if (coordinate < obstacle.centre.size() && !std::isnan(obstacle.centre[coordinate])) {
      fail("obstacle centre has the value {} for the discrete {}, expected NaN to omit that column",
           obstacle.centre[coordinate], format_dimension(discrete.column, model.names()));
    }
  }
}

}  // namespace kinema::internal
