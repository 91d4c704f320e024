#include "kube/cache.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

struct Attempted {
  const Kind* kind = nullptr;
  tl::expected<Listing, ListError> listing;
};

// `check` and `status` may run under a role that sees none of our Leases. A rollout's preflight asks for
// them.
std::vector<std::string> forbiddenAmong(const std::vector<Attempted>& lists) {
  std::vector<std::string> resources;
  for (const auto& [kind, listing] : lists) {
    if (listing || !listing.error().forbidden || kind->ownOnly) continue;
    // A custom kind's plural says little without its group.
    const std::string group = kind->apiVersion.substr(0, kind->apiVersion.find('/'));
    resources.push_back(kind->isNeeded ? kind->resource + "." + group : kind->resource);
  }
  return resources;
}

bool isTolerable(const Kind& kind, const ListError& error) {
  return error.forbidden || (error.notServed && kind.isNeeded && kind.custom == nullptr);
}

// A kind that the cluster does not serve is left without a listing.
Result<std::vector<Attempted>> listKinds(KubeApi& api, SpecPool& specs,
                                         const std::function<bool(const Kind&)>& wanted) {
  std::vector<Attempted> lists(allKinds().size());
  runSideBySide(
      lists.size(),
      [&](size_t index) {
        // Asked here, since the answer may take a pass over all pods.
        const Kind& kind = allKinds()[index];
        if (!wanted(kind)) return true;
        lists[index] = {&kind, listKind(api, kind, specs)};
        return lists[index].listing || isTolerable(kind, lists[index].listing.error());
      },
      lists.size());
  std::erase_if(lists, [](const Attempted& list) { return list.kind == nullptr; });
  for (const auto& [kind, listing] : lists) {
    if (listing || isTolerable(*kind, listing.error())) continue;
    const Error& error = listing.error();
    return fail(error.kind == ErrorKind::notFound ? ErrorKind::unavailable : error.kind, "{}", error.message);
  }
  if (const auto missing = forbiddenAmong(lists); !missing.empty()) {
    return fail(ErrorKind::denied,
                "the kubeconfig's user may not list {}. Grant list and watch on them in all namespaces",
                join(missing, ", "));
  }
  return lists;
}

}  // namespace

Cache::Cache(KubeApi& api, const WatchTiming& timing) : api_(api), timing_(timing) {}

Cache::~Cache() {
  stop_.request();
  inbox_.close();
}

Result<> Cache::load(Cluster::Scope scope) {
  if (scope == Cluster::Scope::nodes)
    return loadKinds([](const Kind& kind) { return &kind == &nodeKind() || &kind == &leaseKind(); });
  SNP_TRY(loadKinds([](const Kind& kind) { return !kind.isNeeded; }));
  // A refused list would not tell whether the cluster has such a kind at all. Its pods do.
  return loadKinds([&](const Kind& kind) { return kind.isNeeded && kind.isNeeded(snapshot()); });
}

Result<> Cache::loadKinds(const std::function<bool(const Kind&)>& wanted) {
  SNP_LET(lists, listKinds(api_, specs_, wanted));
  for (auto& [kind, listing] : lists) {
    if (!listing) continue;
    listedAt_[kind] = listing->resourceVersion;
    store_.reset(*kind, std::move(*listing));
  }
  if (following_) startWatches();
  return {};
}

void Cache::follow() {
  following_ = true;
  startWatches();
}

void Cache::startWatches() {
  for (const auto& [kind, version] : listedAt_) {
    if (watches_.contains(kind)) continue;
    Watch watch({api_, specs_, inbox_, stop_, timing_}, *kind, version);
    watches_.emplace(kind, startOnThread([watch]() mutable { watch.run(); }));
  }
}

Result<> Cache::awaitChange(Duration patience) {
  constexpr Duration slice = 100ms;  // a Cancellation cannot wake us
  const Context& context = api_.context();
  for (Duration left = std::max<Duration>(patience, 0s);; left -= slice) {
    if (auto delivery = inbox_.take(std::min(left, slice))) {
      apply(std::move(*delivery));
      break;
    }
    if (left <= slice || context.cancellation.requested()) break;
  }
  const auto outage = inbox_.longestOutage();
  if (!outage) return {};
  const bool isDenied = outage->cause.kind == ErrorKind::denied;
  if (context.clock.now() - outage->since < (isDenied ? timing_.longestDenial : timing_.longestOutage))
    return {};
  return fail(isDenied ? ErrorKind::denied : ErrorKind::unavailable,
              "the cluster has been out of sight for {}: {}",
              formatDuration(context.clock.now() - outage->since), outage->cause.message);
}

void Cache::apply(Inbox::Delivery delivery) {
  for (auto& [kind, news] : delivery) {
    if (news.listing) store_.applyListing(*kind, std::move(*news.listing));
    for (auto& [key, change] : news.changes) store_.applyChange(*kind, key, std::move(change));
  }
}

}  // namespace snp
