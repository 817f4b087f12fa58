// Runs the GPU's programs on the host. Each thread of a block is a fibre that runs from one barrier
// to the next, and their order changes at random, so a missing barrier gives a wrong result.

// The checked longjmp refuses to move between stacks.
#undef _FORTIFY_SOURCE

#include <gtest/gtest.h>
#include <ucontext.h>

#include <csetjmp>
#include <cstring>
#include <numeric>

#include "cuda/device_memory.hpp"
#include "laws/backend.hpp"
#include "paths/device_development.cu"
#include "paths/device_scan.cu"

namespace kinema::kernels::cuda {
namespace {

struct Fibre {
  std::vector<char> stack = std::vector<char>(Index{1} << 17);
  std::jmp_buf resume{};
  bool finished = true;
  double contribution = 0;
};

struct Emulator {
  std::vector<Fibre> fibres{max_block_threads};
  std::jmp_buf scheduler{};
  const std::function<void()>* program = nullptr;
  std::vector<double> shared;
  Index block = 0;
  int threads = 0;
  int thread = 0;
  Random random{0};
} emulator;

// Unlike swapcontext, these jumps make no system call.
[[gnu::noinline]] void jump(std::jmp_buf from, std::jmp_buf to) {
  if (_setjmp(from) == 0) {
    _longjmp(to, 1);
  }
}

void run_fibre() {
  while (true) {
    sync_block();
    (*emulator.program)();
    emulator.fibres[emulator.thread].finished = true;
  }
}

[[gnu::noinline]] void start_fibre(int thread) {
  emulator.thread = thread;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = emulator.fibres[thread].stack.data();
  context.uc_stack.ss_size = emulator.fibres[thread].stack.size();
  makecontext(&context, run_fibre, 0);
  if (_setjmp(emulator.scheduler) == 0) {
    setcontext(&context);
  }
}

void run_block() {
  const int threads = emulator.threads;
  for (int thread = 0; thread < threads; ++thread) {
    emulator.fibres[thread].finished = false;
  }
  for (int finished = 0; finished == 0;) {
    const auto shuffle = static_cast<int>(emulator.random.below(threads));
    for (int turn = 0; turn < threads; ++turn) {
      emulator.thread = turn ^ shuffle;
      jump(emulator.scheduler, emulator.fibres[emulator.thread].resume);
      finished += emulator.fibres[emulator.thread].finished ? 1 : 0;
    }
    if (finished != 0 && finished != threads) {
      throw Error("some threads of a block ended while others waited at a barrier");
    }
  }
}

}  // namespace

Index block_index() {
  return emulator.block;
}
int thread_index() {
  return emulator.thread;
}
int block_threads() {
  return emulator.threads;
}
void* shared_memory() {
  return emulator.shared.data();
}
void sync_block() {
  jump(emulator.fibres[emulator.thread].resume, emulator.scheduler);
}

double warp_sum(double value, int threads) {
  emulator.fibres[emulator.thread].contribution = value;
  sync_block();
  const auto first = emulator.fibres.begin() + (emulator.thread - emulator.thread % threads);
  const double sum = std::accumulate(
      first, first + threads, 0.0,
      [](double so_far, const Fibre& fibre) { return so_far + fibre.contribution; });
  sync_block();
  return sum;
}

bool warp_any(bool holds) {
  return warp_sum(holds ? 1 : 0, warp_threads) > 0;
}

// Device 1 has the 64 KB of compute capability 7.5.
Index get_max_shared_bytes(int device) {
  return Index{device == 1 ? 64 : 96} * 1024;
}

void launch(const Launch& shape, const std::function<void()>& program) {
  ASSERT_LE(shape.shared_bytes, get_max_shared_bytes(0));
  ASSERT_LE(shape.threads, max_block_threads);
  for (int thread = 0; thread < max_block_threads && emulator.program == nullptr; ++thread) {
    start_fibre(thread);
  }
  emulator.program = &program;
  emulator.threads = shape.threads;
  constexpr Index guard = 512;
  for (emulator.block = 0; emulator.block < shape.blocks; ++emulator.block) {
    emulator.shared.assign((shape.shared_bytes + 7) / 8 + guard, NAN);
    run_block();
    ASSERT_TRUE(std::all_of(emulator.shared.end() - guard, emulator.shared.end(), [](double x) {
      return std::isnan(x);
    })) << "a block wrote past its shared memory";
  }
}

}  // namespace kinema::kernels::cuda

namespace kinema::test {

std::vector<std::string> backends() {
  return {"emulated"};
}

Index long_path_length() {
  return 2'000;
}

TEST(Device, TheLargestMatricesFitTheSharedMemory) {
  EXPECT_EQ(get_max_device_matrix_size(0, false), 64);
  EXPECT_EQ(get_max_device_matrix_size(1, true), 64);
  EXPECT_EQ(get_max_device_matrix_size(1, false), 32);  // 256 threads with two tiles take 68 KB.
}

std::shared_ptr<void> device_allocate(std::size_t bytes) {
  return {std::malloc(bytes), std::free};
}

void device_copy(void* target, const void* source, std::size_t bytes) {
  std::memcpy(target, source, bytes);
}

}  // namespace kinema::test
