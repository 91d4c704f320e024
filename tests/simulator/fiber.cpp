#include "simulator/fiber.h"

namespace snp::sim {
namespace {

constexpr size_t stackBytes = size_t{1} << 20U;

// makecontext() passes no pointer.
Fiber* resumed = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(new char[stackBytes]) {
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = stack_.get(), .ss_size = stackBytes};
  own_.uc_link = &caller_;
  makecontext(&own_, start, 0);
}

void Fiber::start() {
  Fiber& self = *resumed;
  self.body_();
  self.ended_ = true;
}

void Fiber::resume() {
  resumed = this;
  swapcontext(&caller_, &own_);
}

void Fiber::yield() {
  swapcontext(&own_, &caller_);
}

}  // namespace snp::sim
