#include "kube/watch.h"

#include <nlohmann/json.hpp>

#include "kube/reply.h"
#include "kube/slim_json.h"

namespace snp {
namespace {

// etcd stores no object of more than a few MiB.
constexpr size_t longestEvent = size_t{32} << 20U;
constexpr Duration probeLength = 1s;

std::string pathOf(const Kind& kind) {
  return apiPath(kind.apiVersion, kind.resource, kind.ownOnly ? ownNamespace : "");
}

Query queryOf(const Kind& kind) {
  return kind.ownOnly ? Query{{"labelSelector", managedBySelector}} : Query{};
}

}  // namespace

tl::expected<Listing, ListError> listKind(KubeApi& api, const Kind& kind, SpecPool& specs,
                                          const Cancellation* stop) {
  Listing listing;
  auto version = api.list({.path = pathOf(kind),
                           .query = queryOf(kind),
                           .onItem = [&](JsonView item) { kind.decode(item, specs, listing.objects); },
                           .onStart = [&] { listing.objects = {}; },
                           .slim = true,
                           .stop = stop});
  // Pods can outlive the definition of their owner's kind.
  if (!version && version.error().notServed && kind.custom != nullptr) return Listing{};
  if (!version) return tl::unexpected(version.error());
  listing.resourceVersion = std::move(*version);
  return listing;
}

Watch::Watch(const Shared& shared, const Kind& kind, std::string resourceVersion)
    : shared_(shared), kind_(kind), resourceVersion_(std::move(resourceVersion)) {}

void Watch::run() {
  const Backoff fresh(shared_.timing.firstPause, shared_.timing.longestPause);
  Backoff backoff = fresh;
  while (!shared_.stop.requested()) {
    const bool listing = next_ == Next::relist;
    if (const auto done = catching([&] { return step(); }); !done) {
      shared_.inbox.markBroken(kind_, {shared_.api.context().clock.now(), done.error()});
      shared_.inbox.pause(backoff.next());
      continue;
    }
    shared_.inbox.markWorking(kind_);
    // A server that refuses each watch right after its list must not be listed in a tight loop.
    if (!listing) backoff = fresh;
    if (next_ == Next::poll) shared_.inbox.pause(shared_.timing.pollPeriod);
  }
}

Result<> Watch::step() {
  if (next_ == Next::poll) return relist();
  if (next_ == Next::relist) {
    SNP_TRY(relist());
  } else {
    SNP_TRY(watchOnce());
  }
  next_ = Next::watch;
  return {};
}

Result<> Watch::relist() {
  SNP_LET(listing, listKind(shared_.api, kind_, shared_.specs, &shared_.stop));
  listing.rewound = revisionOf(listing.resourceVersion) < revisionOf(resourceVersion_);
  resourceVersion_ = listing.resourceVersion;
  shared_.inbox.post(kind_, std::move(listing));
  return {};
}

// An open connection proves nothing. So after a failure comes a short watch, whose orderly end shows that
// we have caught up.
Result<> Watch::watchOnce() {
  const Duration length = next_ == Next::probe ? probeLength : shared_.timing.length;
  next_ = Next::probe;
  ApiRequest request{.path = pathOf(kind_), .query = queryOf(kind_), .stop = &shared_.stop};
  request.query.insert({{"watch", "1"},
                        {"allowWatchBookmarks", "true"},
                        {"resourceVersion", resourceVersion_},
                        {"timeoutSeconds", std::to_string(length / 1s)}});
  Clock& clock = shared_.api.context().clock;
  const Instant start = clock.now();
  const std::string from = resourceVersion_;
  partialLine_.clear();
  Result<> events;
  const auto response =
      shared_.api.stream(request, length + shared_.timing.grace, [&](std::string_view chunk) {
        events = consume(chunk);
        return events.has_value();
      });
  SNP_TRY(events);
  if (!response) return fail(response.error());
  if (!response->ok()) return fail(refusal(*response));
  if (!partialLine_.empty() || (resourceVersion_ == from && clock.now() - start < probeLength / 2)) {
    return fail(ErrorKind::unavailable, "the watch of {} was cut short", kind_.resource);
  }
  return {};
}

Result<> Watch::consume(std::string_view chunk) {
  for (size_t end = chunk.find('\n'); end != std::string_view::npos; end = chunk.find('\n')) {
    partialLine_ += chunk.substr(0, end);
    chunk.remove_prefix(end + 1);
    if (!partialLine_.empty()) SNP_TRY(handleEvent(partialLine_));
    partialLine_.clear();
  }
  partialLine_ += chunk;
  if (partialLine_.size() <= longestEvent) return {};
  next_ = Next::relist;
  return fail(ErrorKind::unavailable, "an event about {} is over {} MiB", kind_.resource,
              longestEvent >> 20U);
}

Result<> Watch::handleEvent(std::string_view line) {
  const auto parsed = parseSlim(std::string(line));
  const JsonView event = parsed ? parsed->view() : JsonView();
  const auto& type = event["type"].text();
  const auto object = event["object"];
  if (type == "ERROR") return fail(refusal({.status = object["code"].count(500), .body = object.dump()}));

  const auto& version = object["metadata"]["resourceVersion"].text();
  const bool changed = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
  if (version.empty() || (!changed && type != "BOOKMARK")) {
    next_ = Next::relist;
    return fail(ErrorKind::unavailable, "the watch of {} sent something that is no event", kind_.resource);
  }
  resourceVersion_ = version;
  if (!changed) return {};
  StoreChange change{revisionOf(version)};
  if (type != "DELETED") kind_.decode(object, shared_.specs, change.object);
  shared_.inbox.post(kind_, kind_.keyOf(object), std::move(change));
  return {};
}

Error Watch::refusal(const HttpResponse& response) {
  if (response.status == 410 || ApiStatus::of(response).hasCause("ResourceVersionTooLarge"))
    next_ = Next::relist;
  if (response.status == 404 && kind_.custom != nullptr) next_ = Next::poll;
  return errorOf(response, "watch " + kind_.resource);
}

}  // namespace snp
