#include "kube/announcer.h"

#include "kube/encode.h"

namespace snp {

Announcer::~Announcer() {
  if (!sender_) return;
  {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 1s, [&] { return waiting_.empty() && !sending_; });
    stop_.request();
  }
  changed_.notify_all();
}

void Announcer::announce(const Event& event) {
  constexpr size_t mostWaiting = 1000;
  ApiRequest request{.method = "POST",
                     .path = apiPath("v1", "events", encode::namespaceOf(event)),
                     .body = encode::event(event, api_.context().clock.wallNow()),
                     .policy = RetryPolicy::quick(),
                     .stop = &stop_};
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= mostWaiting) waiting_.pop_front();
  waiting_.push_back(std::move(request));
  if (!sender_) sender_ = startOnThread([this] { run(); });
  changed_.notify_all();
}

void Announcer::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stop_.requested() || !waiting_.empty(); });
    if (stop_.requested()) return;
    const ApiRequest request = std::move(waiting_.front());
    waiting_.pop_front();
    sending_ = true;
    lock.unlock();
    std::ignore = catching([&] { return api_.send(request); });
    lock.lock();
    sending_ = false;
    changed_.notify_all();
  }
}

}  // namespace snp
