#include "kinema/primitives/controller.hpp"

#include <gtest/gtest.h>

#include "kernels/algebra.hpp"
#include "support/random_promp.hpp"

namespace kinema {
namespace {

// M S Mᵀ
Matrix transform_covariance(const Matrix& map, const Matrix& covariance) {
  return kernels::product_transposed(kernels::product(map, covariance), map);
}

// The closed loop is linear and Gaussian, so its moments propagate exactly, without sampling.
TEST(Controller, ClosedLoopHasTheModelsMeanAndCovariance) {
  constexpr double period = 1e-3;
  const LinearSystem system{Matrix{{0, 0, 1, 0}, {0, 0, 0, 1}, {-4, 1, -2, 0}, {1, -3, 0, -1}},
                            Matrix{{0, 0}, {0, 0}, {2, 0.5}, {0, 1}}, Vector{{0, 0, -9.8, 1}}};
  // From ẏ to the change of y over a step in which the acceleration is constant.
  Matrix hold = period * Matrix::Identity(4, 4);
  hold.topRightCorner(2, 2).diagonal().setConstant(period * period / 2);
  const Matrix input = kernels::product(hold, system.b);
  const ProMP prior = test::make_random_promp(1);
  for (const ProMP& model : {prior, prior.condition({0.5, Vector{{0.8, 0.7}}})}) {
    Controller controller(model, period, system);
    Vector mean = controller.state_mean(0);
    Matrix covariance = controller.state_covariance(0);
    for (int step = 0; step < 1000; ++step) {
      const double time = step * period;
      if (step % 100 == 99) {
        EXPECT_LT((mean.head(2) - test::evaluate_mean(model, time)).norm(), 3e-3) << time;
        EXPECT_LT((covariance.topLeftCorner(2, 2) - model.covariance(time)).norm(),
                  0.02 * prior.covariance(time).norm())
            << time;
      }
      const Gains& gains = controller.gains(time);
      const Matrix transition = Matrix::Identity(4, 4) + kernels::product(hold, system.a) +
                                kernels::product(input, gains.feedback);
      mean = Vector(transition.lazyProduct(mean)) + input.lazyProduct(gains.feedforward) +
             hold.lazyProduct(system.c);
      covariance = transform_covariance(transition, covariance) +
                   transform_covariance(input, gains.noise_covariance);
    }
  }
}

}  // namespace
}  // namespace kinema
