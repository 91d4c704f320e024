#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/eks/eks.h"
#include "cloud/fields.h"
#include "cloud/polling.h"

namespace snp::eks {
namespace {

// A group whose nodes never join stays CREATING for about half of this.
constexpr Duration longestWait = 1h;

// EKS applies a request once, however often it comes with the same token.
std::string withToken(Json body) {
  body["clientRequestToken"] = randomId() + randomId() + randomId();
  return jsonText(body);
}

}  // namespace

Result<> Eks::poll(const std::string& waitingFor, const std::function<Result<bool>()>& done) {
  return pollUntil(api_->wire().context(), waitingFor, {longestWait}, done);
}

Result<Pool> Eks::createPool(const PoolSpec& spec, const PoolMarks& marks) {
  SNP_LET(withImage, withSuitableImage(spec));
  const Request request{"create node group " + spec.name, groupsPath(), "POST",
                        withToken(creationOf(withImage, marks, options_.declared))};
  SNP_TRY(caller());
  const auto sent = api_->ask(request);
  // The name may be taken by an earlier try of ours, whose reply was lost.
  if (!sent && !failedWith(sent, ErrorKind::conflict)) {
    return fail(failedWith(sent, ErrorKind::notFound) ? ErrorKind::invalid : sent.error().kind, "{}",
                sent.error().message);
  }
  std::optional<Pool> created;
  // Until the list has it, an inventory would take it for deleted.
  SNP_TRY(poll("EKS to list node group " + spec.name, [&]() -> Result<bool> {
    SNP_LET(all, pools());
    const auto found = std::ranges::find(all, spec.name, &Pool::name);
    if (found != all.end() && found->marks == marks) created = *found;
    if (!created && !sent) return fail(sent.error());
    return created.has_value();
  }));
  return std::move(*created);
}

Result<> Eks::awaitUpdate(const Pool& pool, Json update) {
  const Request request{"follow the update of node group " + pool.name,
                        fmt::format("/clusters/{}/updates/{}", urlEscape(options_.clusterName),
                                    urlEscape(JsonView(update)["id"].text())),
                        "GET",
                        "",
                        {{"nodegroupName", pool.name}}};
  if (JsonView(update)["id"].text().empty()) return fail(api_->wire().unexpectedReply(request));
  SNP_TRY(poll("EKS to update node group " + pool.name, [&]() -> Result<bool> {
    SNP_LET(reply, api_->ask(request));
    update = member(reply, "update");
    if (JsonView(update)["status"].text().empty()) return fail(api_->wire().unexpectedReply(request));
    return JsonView(update)["status"].text() != "InProgress";
  }));
  if (JsonView(update)["status"].text() == "Successful") return {};
  std::vector<std::string> causes;
  for (const JsonView error : JsonView(update)["errors"].items()) {
    causes.push_back(error["errorCode"].text() + ": " + error["errorMessage"].text());
  }
  return fail(ErrorKind::failed, "EKS's update {} of node group {} ended as {}{}",
              JsonView(update)["id"].text(), pool.name, JsonView(update)["status"].text(),
              causes.empty() ? "" : " (" + listSome(causes) + ")");
}

Result<> Eks::changeConfig(const Pool& pool, const std::function<Json(const Json&, int)>& plan) {
  return poll(fmt::format("node group {} to be free", pool.name), [&]() -> Result<bool> {
    SNP_LET(found, sameNodegroup(pool));
    SNP_LET(size, presentSize(pool, JsonView(found)["scalingConfig"]["desiredSize"].count()));
    const Json body = plan(found, size);
    if (body.empty()) return true;
    // EKS would terminate the machines above either number, with no drain.
    const JsonView scaling = JsonView(body)["scalingConfig"];
    if (std::min(scaling["desiredSize"].count(size), scaling["maxSize"].count(size)) < size) {
      return fail(ErrorKind::blocked,
                  "node group {} has grown to {} meanwhile, and the new bounds would end some. Apply again",
                  pool.name, counted(size, "machine"));
    }
    const std::string& status = JsonView(found)["status"].text();
    if (status == "CREATING" || status == "UPDATING") return false;
    const auto reply =
        api_->ask({"update node group " + pool.name,
                   groupsPath() + "/" + urlEscape(pool.name) + "/update-config", "POST", withToken(body)});
    if (failedWith(reply, ErrorKind::conflict) && status == "ACTIVE") return false;
    if (!reply) return fail(reply.error());
    SNP_TRY(awaitUpdate(pool, member(*reply, "update")));
    return true;
  });
}

Result<> Eks::changeTags(const Pool& pool, const Labels& before, const Labels& after) {
  if (before == after) return {};
  Request request{"tag node group " + pool.name, "/tags/" + urlEscape(valueOf(pool.outputs, arnOutput)),
                  "POST"};
  if (const Labels added = withChanges({}, before, after); !added.empty()) {
    request.body = jsonText({{"tags", added}});
    SNP_TRY(api_->ask(request));
  }
  for (const auto& tag : before) {
    if (after.contains(tag.first)) continue;
    SNP_TRY(api_->ask({request.name, request.path, "DELETE", "", {{"tagKeys", tag.first}}}));
  }
  // The next step reads these marks, and a read may lag behind a write.
  return poll("EKS to show the tags of node group " + pool.name, [&]() -> Result<bool> {
    SNP_LET(found, sameNodegroup(pool));
    const Labels shown = JsonView(found)["tags"].textMap();
    return withChanges(shown, before, after) == shown;
  });
}

Result<> Eks::updatePool(const Pool& present, const Pool& wanted) {
  // EKS would apply some of these by a drain of its own, or with none.
  if (wanted.name != present.name || wanted.machines != present.machines) {
    return fail(ErrorKind::invalid, "the name and the machines of node group {} cannot change in place",
                present.name);
  }
  SNP_TRY(changeConfig(present, [&](JsonView found, int size) {
    Json body = configChangeOf(present, wanted, size);
    // EKS holds new bounds against its own desiredSize, however old that is.
    if (body.contains("scalingConfig") && found["scalingConfig"]["desiredSize"].count() != size)
      body["scalingConfig"]["desiredSize"] = size;
    return body;
  }));
  return changeTags(present, tagsOf(present.liveFields, present.marks),
                    tagsOf(wanted.liveFields, wanted.marks));
}

Result<> Eks::growPool(const Pool& pool, int size) {
  return changeConfig(pool, [&](JsonView found, int present) -> Json {
    const JsonView scaling = found["scalingConfig"];
    if (present >= size) return {};
    return {
        {"scalingConfig", {{"desiredSize", size}, {"maxSize", std::max(scaling["maxSize"].count(), size)}}}};
  });
}

Result<RemovalAnswer> Eks::removeMachines(const Clearance& clearance) {
  return fail(ErrorKind::blocked, "node group {} has {} too many, and {}", clearance.pool().name,
              counted(std::ssize(clearance.machineIds()), "machine"), abilities().cannotRoll);
}

Result<RemovalAnswer> Eks::deletePool(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  const auto group = sameNodegroup(pool);
  if (failedWith(group, ErrorKind::notFound)) return RemovalAnswer{};
  if (!group) return fail(group.error());
  if (JsonView(*group)["status"].text() != "DELETING") {
    SNP_LET(size, presentSize(pool, JsonView(*group)["scalingConfig"]["desiredSize"].count()));
    if (!clearance.coversSize(size)) return RemovalAnswer::grown();
    const auto sent = api_->ask({.name = "delete node group " + pool.name,
                                 .path = groupsPath() + "/" + urlEscape(pool.name),
                                 .method = "DELETE",
                                 .singleTry = true});
    if (failedWith(sent, ErrorKind::conflict)) return RemovalAnswer::busy(sent.error().message);
    if (failedWith(sent, ErrorKind::unavailable)) return RemovalAnswer::unclear(sent.error().message);
    if (!sent && !failedWith(sent, ErrorKind::notFound)) return fail(sent.error());
  }
  SNP_TRY(poll("EKS to delete node group " + pool.name, [&]() -> Result<bool> {
    const auto found = sameNodegroup(pool);
    if (!found) return failedWith(found, ErrorKind::notFound) ? Result<bool>(true) : fail(found.error());
    if (JsonView(*found)["status"].text() != "DELETE_FAILED") return false;
    SNP_LET(failed, poolOf(options_.clusterName, *found, {}));
    return fail(ErrorKind::failed, "EKS could not delete node group {} ({})", pool.name, failed.problem);
  }));
  return RemovalAnswer{};
}

}  // namespace snp::eks
