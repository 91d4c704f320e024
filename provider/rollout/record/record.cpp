#include "rollout/record/record.h"

#include <nlohmann/json.hpp>

#include "base/secret.h"
#include "net/json.h"
#include "plan/other_rollouts.h"
#include "rollout/record/migration.h"

namespace snp {
namespace {

constexpr int format = 2;
constexpr const char* dataKey = "record.json";

Json maskedLabels(const Labels& labels, const SecretInputs& secrets) {
  Json object = Json::object();
  for (const auto& [key, value] : labels)
    object[key] = secrets.masked((Json::json_pointer("/labels") / key).to_string(), value);
  return object;
}

// The cloud's block may spell a field in another way, such as a list of one, so all of its member counts.
Json maskedFields(const Fields& fields, const Record& record) {
  Json object = Json::object();
  for (const auto& [key, value] : fields) {
    const std::string member = key.substr(0, key.find('/', 1));
    object[key] = record.secrets.masked("/" + record.backend + member, value);
  }
  return object;
}

Json maskedLocation(const Record& record) {
  Json object = Json::object();
  for (const auto& [key, value] : record.location) {
    const bool isSelector = record.backend.empty() && (key == "from" || key == "to");
    object[key] = record.secrets.masked(
        isSelector ? "/nodeSelector" : fmt::format("/{}/{}", record.backend, key), value);
  }
  return object;
}

Json encode(const PoolSpec& spec, const Record& record) {
  const SecretInputs& secrets = record.secrets;
  Json taints = Json::array();
  for (const auto& taint : spec.machines.taints) {
    taints.push_back({{"key", secrets.masked("/taints", taint.key)},
                      {"value", secrets.masked("/taints", taint.value)},
                      {"effect", taint.effect}});
  }
  Json json{{"name", secrets.masked("/name", spec.name)},
            {"logicalName", spec.logicalName},
            {"size", spec.size},
            {"labels", maskedLabels(spec.machines.labels, secrets)},
            {"taints", taints},
            {"fields", maskedFields(spec.machines.fields, record)},
            {"openFields", maskedFields(spec.machines.openFields, record)},
            {"liveFields", maskedFields(spec.liveFields, record)},
            {"triggersHash", spec.triggersHash}};
  if (spec.maxSize) json["maxSize"] = *spec.maxSize;
  if (spec.version) json["version"] = spec.version->text();
  return json;
}

Json encode(const RunEntry& run) {
  Json phases = Json::array();
  for (const auto& phase : run.phases) {
    Json& entry = phases.emplace_back();
    entry["name"] = redact(phase.name);
    entry["at"] = formatMicroTime(phase.at);
    if (phase.beginsStep) entry["beginsStep"] = true;
  }
  Json json{{"purpose", redact(run.purpose)},
            {"startedAt", formatMicroTime(run.startedAt)},
            {"outcome", run.outcome},
            {"message", redact(run.message)},
            {"phases", std::move(phases)}};
  if (run.marksRemovals) json["marksRemovals"] = true;
  if (run.takesRequests) json["takesRequests"] = true;
  if (run.timelineFrom) json["timelineFromMs"] = run.timelineFrom->count();
  if (run.endedAt) json["endedAt"] = formatMicroTime(*run.endedAt);
  return json;
}

Json encode(const Progress& progress) {
  constexpr size_t longestText = 500;
  Json json{{"pods", Json::object()}, {"waits", Json::array()}};
  for (const auto& [state, count] : progress.pods) json["pods"][state] = count;
  for (const auto& cause : progress.causes) {
    json["waits"].push_back({{"cause", redact(cause.name).substr(0, longestText)},
                             {"count", cause.waits},
                             {"longest", redact(cause.longest).substr(0, longestText)}});
  }
  return json;
}

Progress decodeProgress(JsonView json) {
  Progress progress;
  for (const std::string_view state : podStateNames) {
    if (const int count = json["pods"][state].count(); count > 0) progress.pods.emplace_back(state, count);
  }
  for (const JsonView wait : json["waits"].items())
    progress.causes.push_back({wait["cause"].text(), wait["count"].count(), wait["longest"].text()});
  return progress;
}

Json encode(const std::vector<Track>& tracks) {
  Json list = Json::array();
  for (const auto& track : tracks) {
    list.push_back(
        {{"name", redact(track.name)}, {"points", textOf(track.points)}, {"movingMs", track.moving.count()}});
  }
  return list;
}

Json encode(const Timeline& timeline) {
  return {{"startedAt", formatMicroTime(timeline.startedAt)},
          {"lengthMs", timeline.length.count()},
          {"nodes", encode(timeline.nodes)},
          {"workloads", encode(timeline.workloads)},
          {"nodesLeftOut", timeline.nodesLeftOut},
          {"workloadsLeftOut", timeline.workloadsLeftOut},
          {"thinned", timeline.thinned}};
}

std::vector<Track> tracksAt(JsonView json, const char* key) {
  std::vector<Track> tracks;
  for (const JsonView track : json[key].items()) {
    tracks.push_back(
        {track["name"].text(), pointsIn(track["points"].text()), Duration(track["movingMs"].count())});
  }
  return tracks;
}

// A damaged timeline is no reason to lose the rest of the record.
std::optional<Timeline> decodeTimeline(JsonView json) {
  const auto startedAt = parseTime(json["startedAt"].text());
  if (!startedAt) return std::nullopt;
  return Timeline{*startedAt,
                  Duration(json["lengthMs"].count()),
                  tracksAt(json, "nodes"),
                  tracksAt(json, "workloads"),
                  json["nodesLeftOut"].count(),
                  json["workloadsLeftOut"].count(),
                  json["thinned"].flag()};
}

WallTime timeAt(const Json& json, const char* key) {
  return parseTime(json.value(key, "")).value_or(WallTime());
}

Labels labelsAt(const Json& json, const char* key) {
  return json.value(key, Labels{});
}

PoolSpec decodeSpec(const Json& json) {
  PoolSpec spec{json.value("name", ""), json.value("logicalName", ""), json.value("size", 0)};
  if (json.contains("maxSize")) spec.maxSize = json.value("maxSize", 0);
  spec.version = Version::parse(json.value("version", ""));
  spec.machines = {labelsAt(json, "labels"), {}, labelsAt(json, "fields"), labelsAt(json, "openFields")};
  for (const auto& taint : json.value("taints", Json::array())) {
    spec.machines.taints.push_back(
        {taint.value("key", ""), taint.value("value", ""), taint.value("effect", "")});
  }
  spec.liveFields = labelsAt(json, "liveFields");
  spec.triggersHash = json.value("triggersHash", "");
  return spec;
}

RunEntry decodeRun(const Json& json) {
  RunEntry run{json.value("purpose", ""), timeAt(json, "startedAt"), parseTime(json.value("endedAt", "")),
               json.value("outcome", ""), json.value("message", "")};
  for (const auto& phase : json.value("phases", Json::array())) {
    run.phases.push_back(
        {phase.value("name", ""), timeAt(phase, "at"), JsonView(phase)["beginsStep"].flag()});
  }
  run.marksRemovals = JsonView(json)["marksRemovals"].flag();
  run.takesRequests = JsonView(json)["takesRequests"].flag();
  if (const auto from = JsonView(json)["timelineFromMs"].wholeNumber()) run.timelineFrom = Duration(*from);
  return run;
}

Record decode(const Json& json) {
  Record record{json.value("lineage", ""), json.value("name", ""),     json.value("owner", ""),
                json.value("backend", ""), labelsAt(json, "location"), json.value("poolId", "")};
  if (json.contains("applied")) record.applied = decodeSpec(json.at("applied"));
  for (const auto& entry : json.value("conditions", Json::array())) {
    record.conditions[entry.value("type", "")] = {entry.value("status", "") == "True",
                                                  entry.value("reason", ""), entry.value("message", ""),
                                                  timeAt(entry, "lastTransitionTime")};
  }
  for (const auto& run : json.value("history", Json::array())) record.history.push_back(decodeRun(run));
  for (const auto& [id, labels] : member(json, "pools").items()) {
    if (auto marks = PoolMarks::fromLabels(labels.get<Labels>())) record.pools[id] = std::move(*marks);
  }
  record.podsMoved = JsonView(json)["podsMoved"].count();
  record.podsToMove = JsonView(json)["podsToMove"].count();
  record.progress = decodeProgress(member(json, "progress"));
  record.timeline = decodeTimeline(member(json, "timeline"));
  if (const int boot = JsonView(json)["bootMs"].count(); boot > 0) record.bootTime = Duration(boot);
  record.proxiesLagUntil = JsonView(json)["proxiesLagUntil"].time();
  if (member(json, "settings").is_object()) record.settings = jsonText(member(json, "settings"));
  record.account = JsonView(json)["account"].text();
  record.stack = JsonView(json)["stack"].text();
  if (json.contains("change")) record.change = Change::of(member(json, "change"));
  record.log = RolloutLog::of(member(json, "log"));
  return record;
}

}  // namespace

std::optional<Change> Record::changeAsAsked() const {
  std::optional<Change> asked = change;
  if (asked && request) asked->obey(*request);
  return asked;
}

Labels encodeRecord(const Record& record) {
  Json json{{"format", format},
            {"lineage", record.lineage},
            {"name", record.secrets.masked("/name", record.name)},
            {"owner", record.owner},
            {"backend", record.backend},
            {"location", maskedLocation(record)},
            {"poolId", record.poolId},
            {"conditions", Json::array()},
            {"history", Json::array()}};
  if (record.applied) json["applied"] = encode(*record.applied, record);
  for (const auto& [type, condition] : record.conditions) {
    json["conditions"].push_back({{"type", type},
                                  {"status", condition.holds ? "True" : "False"},
                                  {"reason", condition.reason},
                                  {"message", redact(condition.message)},
                                  {"lastTransitionTime", formatTime(condition.since)}});
  }
  for (const auto& run : record.history) json["history"].push_back(encode(run));
  if (record.podsToMove > 0) {
    json["podsMoved"] = record.podsMoved;
    json["podsToMove"] = record.podsToMove;
    json["progress"] = encode(record.progress);
  }
  for (const auto& [id, marks] : record.pools) json["pools"][id] = marks.toLabels();
  if (record.bootTime) json["bootMs"] = record.bootTime->count();
  if (record.proxiesLagUntil) json["proxiesLagUntil"] = formatTime(*record.proxiesLagUntil);
  if (const auto settings = parseJson(record.settings)) json["settings"] = *settings;
  if (!record.account.empty()) json["account"] = record.account;
  if (!record.stack.empty()) json["stack"] = record.stack;
  if (record.change) json["change"] = record.change->toJson();
  if (record.log.startedAt != WallTime()) json["log"] = record.log.toJson();
  if (record.timeline) json["timeline"] = encode(*record.timeline);
  return {{dataKey, json.dump(-1, ' ', false, Json::error_handler_t::replace)}};
}

Result<Record> decodeRecord(const Document& document) {
  try {
    if (const auto json = parseJson(valueOf(document.data, dataKey))) {
      const int stored = json->value("format", 0);
      if (stored == 1 || stored == format) {
        Record record = decode(*json);
        if (stored == 1) migrateFromFormat1(*json, record);
        record.request = parseRequest(valueOf(document.data, requestKey));
        return record;
      }
      if (stored > format) {
        return fail(ErrorKind::blocked,
                    "the ConfigMap kube-system/{} was written by a later release of safenodepool. Upgrade "
                    "the provider.",
                    document.name);
      }
    }
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): a value of the wrong type is damage too
  }
  return fail(ErrorKind::invalid,
              "the ConfigMap kube-system/{} is damaged. The next change to its pool writes it anew.",
              document.name);
}

Result<std::optional<Record>> readRecord(Cluster& cluster, const std::string& lineage) {
  SNP_LET(document, cluster.readDocument(objectNameOf(lineage)));
  if (!document) return std::nullopt;
  auto record = decodeRecord(*document);
  if (failedWith(record, ErrorKind::invalid)) return std::nullopt;
  if (!record) return fail(record.error());
  return std::move(*record);
}

Result<Record> recordOrEmpty(Cluster& cluster, const std::string& lineage) {
  const auto record = readRecord(cluster, lineage);
  if (!record && !failedWith(record, ErrorKind::denied)) return fail(record.error());
  return record.value_or(std::nullopt).value_or(Record{});
}

bool lastRunFinished(const Record& record) {
  return !record.history.empty() && record.history.back().outcome == "Finished";
}

bool isHeld(const Record& record) {
  return !record.history.empty() && record.history.back().outcome == "Held";
}

bool isUnfinished(const Record& record) {
  if (record.history.empty()) return false;
  return !record.history.back().endedAt || record.history.back().outcome == "Stopped" || isHeld(record);
}

bool isRunning(const Record& record, const Snapshot& snapshot, WallTime now) {
  // How far the clock of the machine that holds the Lease may be behind ours.
  constexpr Duration clockSkew = 15s;
  const Lease* lease = lookUp(snapshot.leases, objectNameOf(record.lineage));
  return lease != nullptr && !lease->holder.empty() && now - lease->renewedAt < lease->duration + clockSkew;
}

}  // namespace snp
