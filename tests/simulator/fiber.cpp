#include "simulator/fiber.h"

#include <utility>
#include <vector>

namespace snp::sim {
namespace {

constexpr size_t stackBytes = size_t{1} << 20U;

Fiber* runningFiber = nullptr;
// A story starts hundreds of fibers, and a fresh stack costs page faults.
std::vector<std::unique_ptr<char[]>> spareStacks;

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)) {
  if (spareStacks.empty()) spareStacks.emplace_back(new char[stackBytes]);
  stack_ = std::move(spareStacks.back());
  spareStacks.pop_back();
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_.get(), .ss_size = stackBytes};
  own_.uc_link = &caller_;
  makecontext(&own_, start, 0);
}

Fiber::~Fiber() {
  spareStacks.push_back(std::move(stack_));
}

Fiber* Fiber::running() {
  return runningFiber;
}

void Fiber::start() {
  Fiber& self = *runningFiber;
  self.body_();
  self.ended_ = true;
}

void Fiber::resume() {
  if (ended_) return;
  Fiber* const outer = std::exchange(runningFiber, this);
  swapcontext(&caller_, &own_);
  runningFiber = outer;
}

void Fiber::yield() {
  swapcontext(&own_, &caller_);
}

}  // namespace snp::sim
