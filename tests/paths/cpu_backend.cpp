#include "kinema/core/instruction_set.hpp"
#include "kinema/core/parallel.hpp"
#include "laws/backend.hpp"
#include "paths/scalars.hpp"

namespace kinema::test {

std::vector<std::string> backends() {
  std::vector<std::string> names;
  for (const InstructionSet supported : supported_instruction_sets()) {
    names.emplace_back(to_string(supported));
  }
  return names;
}

void use_backend(const std::string& name) {
  set_num_threads(2);
  for (const InstructionSet supported : supported_instruction_sets()) {
    if (to_string(supported) == name) {
      set_instruction_set(supported);
    }
  }
}

Index largest_size(bool /*complex*/) {
  return GeneratorShape::max_matrix_size;
}

Index long_path_length() {
  return 20'000;
}

template <typename Scalar>
std::vector<Scalar> Call<Scalar>::forward() const {
  return develop(PathBatch<Real>(paths, std::ssize(lengths), length, shape.dimension, lengths),
                 Generators<Scalar>(group, shape, generators), output);
}

template <typename Scalar>
void Call<Scalar>::backward(const std::vector<Scalar>& cotangents,
                            std::vector<Scalar>& of_generators, std::vector<Real>& of_paths) const {
  develop_backward(PathBatch<Real>(paths, std::ssize(lengths), length, shape.dimension, lengths),
                   Generators<Scalar>(group, shape, generators), output, forward(), cotangents,
                   {of_generators, of_paths});
}

#define KINEMA_INSTANTIATE(Scalar) template struct Call<Scalar>;
KINEMA_FOR_EACH_SCALAR(KINEMA_INSTANTIATE)
#undef KINEMA_INSTANTIATE

}  // namespace kinema::test
