#include "kube/inbox.h"

namespace snp {

void Inbox::post(const Kind& kind, Listing listing) {
  const std::lock_guard lock(mutex_);
  auto& news = news_[&kind];
  listing.rewound = listing.rewound || (news.listing && news.listing->rewound);
  news = {std::move(listing)};
  eventful_ = true;
  arrived_.notify_one();
}

void Inbox::post(const Kind& kind, const std::string& key, StoreChange change) {
  const std::lock_guard lock(mutex_);
  news_[&kind].changes.insert_or_assign(key, std::move(change));
  eventful_ = true;
  arrived_.notify_one();
}

void Inbox::markBroken(const Kind& kind, Outage outage) {
  const std::lock_guard lock(mutex_);
  const auto [entry, first] = outages_.try_emplace(&kind, outage);
  entry->second.cause = std::move(outage.cause);
  complete_ = false;
  eventful_ = eventful_ || first;
  arrived_.notify_one();
}

void Inbox::markWorking(const Kind& kind) {
  const std::lock_guard lock(mutex_);
  if (outages_.erase(&kind) == 0) return;
  eventful_ = true;
  arrived_.notify_one();
}

std::optional<Inbox::Delivery> Inbox::take(Duration patience) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, patience, [&] { return eventful_; })) return std::nullopt;
  eventful_ = false;
  complete_ = outages_.empty();
  return std::exchange(news_, {});
}

bool Inbox::complete() const {
  const std::lock_guard lock(mutex_);
  return complete_;
}

std::optional<Outage> Inbox::longestOutage() const {
  const std::lock_guard lock(mutex_);
  std::optional<Outage> longest;
  for (const auto& [kind, outage] : outages_) {
    if (!longest || outage.since < longest->since) longest = outage;
  }
  return longest;
}

void Inbox::pause(Duration duration) {
  std::unique_lock lock(mutex_);
  closing_.wait_for(lock, duration, [&] { return closed_; });
}

void Inbox::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  closing_.notify_all();
}

}  // namespace snp
