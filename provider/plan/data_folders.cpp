#include "plan/data_folders.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "addons/add_on.h"
#include "base/text.h"

namespace snp {
namespace {

const Names& scratchWords() {
  static const Names words{"bin",     "cache",      "caches",  "cert", "certs",  "cni",     "conf",
                           "config",  "containerd", "csi",     "dev",  "docker", "etc",     "istio",
                           "kubelet", "linkerd",    "lock",    "log",  "logs",   "plugins", "proc",
                           "run",     "scratch",    "secrets", "shm",  "socket", "sockets", "sys",
                           "temp",    "tls",        "tmp"};
  return words;
}

const Names& dataWords() {
  static const Names words{"data",  "database", "datadir", "db",      "persistent",
                           "state", "storage",  "store",   "uploads", "backups"};
  return words;
}

const Names& storeNames() {
  static const Names words{"cassandra",     "ceph",     "clickhouse", "cockroach",  "consul",   "couchdb",
                           "elasticsearch", "etcd",     "gitea",      "grafana",    "influxdb", "influxdb2",
                           "jenkins",       "kafka",    "longhorn",   "loki",       "mariadb",  "minio",
                           "mongo",         "mongodb",  "mssql",      "mysql",      "neo4j",    "opensearch",
                           "pgdata",        "postgres", "postgresql", "prometheus", "rabbitmq", "redis",
                           "registry",      "rook",     "scylla",     "solr",       "valkey",   "zookeeper"};
  return words;
}

// SQL Server, ZooKeeper, etcd, MySQL, PostgreSQL, RabbitMQ, CouchDB, Redis, Neo4j, InfluxDB, ClickHouse,
// Cassandra, Kafka, Elasticsearch, CockroachDB and MongoDB.
constexpr std::array storePorts{1433, 2181, 2379, 3306, 5432, 5672, 5984,  6379,
                                7687, 8086, 8123, 9042, 9092, 9200, 26257, 27017};

bool hasWord(std::string_view text, const Names& words) {
  const std::vector<std::string> parts = absl::StrSplit(lowerCase(text), absl::ByAnyChar("/-_."));
  return std::ranges::any_of(parts, [&](const std::string& part) { return words.contains(part); });
}

std::string lastSegmentOf(const std::string& path) {
  const std::vector<std::string> segments = absl::StrSplit(path, '/', absl::SkipEmpty());
  return segments.empty() ? "" : segments.back();
}

bool hasStorePort(const PodSpec& spec) {
  return std::ranges::find_first_of(spec.containerPorts, storePorts) != spec.containerPorts.end();
}

// A controller's state is in the API server, and a log shipper's is about its own node.
bool keepsOnlyWorkingFiles(const Workload& workload, const PodSpec& spec) {
  const bool isController = workload.name.ends_with("controller") || workload.name.ends_with("operator");
  const bool shipsLogs =
      workload.traits.perNode && std::ranges::any_of(spec.folders, [](const Folder& folder) {
        return folder.hostPath.starts_with("/var/log");
      });
  return isController || shipsLogs;
}

// Those of the folder's paths that do not say that it is scratch space.
std::vector<std::string> tellingPaths(const Folder& folder) {
  std::vector<std::string> paths = folder.mountPaths;
  if (!folder.hostPath.empty()) paths.push_back(folder.hostPath);
  if (paths.empty()) return {""};
  std::erase_if(paths, [](const std::string& path) { return path == "/" || hasWord(path, scratchWords()); });
  return paths;
}

// An agent that reaches its node's disks, and writes to a folder of that node, is a store of some kind.
bool isFolderOfStorageAgent(const Workload& workload, const PodSpec& spec, const Folder& folder) {
  static const Names systemWords{"boot",   "iscsi",    "lib64", "modules", "multipath",
                                 "nvidia", "tracking", "udev",  "usr"};
  const auto isDevices = [](const Folder& other) {
    return other.hostPath == "/dev" || other.hostPath == "/dev/";
  };
  const bool isOwnFolder = folder.hostPath.size() > 1 && !hasWord(folder.hostPath, scratchWords()) &&
                           !hasWord(folder.hostPath, systemWords);
  return workload.traits.perNode && isOwnFolder && std::ranges::any_of(spec.folders, isDevices);
}

bool holdsData(const Workload& workload, const PodSpec& spec, const Folder& folder, bool hasClaims) {
  if (const auto known = addons::keepsData(workload.podLabels(), folder, hasClaims)) return *known;
  if (!folder.holdsNothing && isFolderOfStorageAgent(workload, spec, folder)) return true;
  if (folder.holdsNothing || hasWord(folder.name, scratchWords())) return false;
  const std::vector<std::string> paths = tellingPaths(folder);
  if (paths.empty()) return false;
  const auto anyPathHas = [&](const Names& words) {
    return std::ranges::any_of(paths, [&](const std::string& path) {
      // A store with a disk of its own still keeps working files under its home folder.
      return hasClaims ? words.contains(lastSegmentOf(path)) : hasWord(path, words);
    });
  };
  if (anyPathHas(storeNames()) || (!hasClaims && hasStorePort(spec))) return true;
  if (keepsOnlyWorkingFiles(workload, spec)) return false;
  if (anyPathHas(dataWords())) return true;
  return !hasClaims && (workload.traits.keepsPodNames || hasWord(folder.name, dataWords()));
}

const Folder* firstWithData(const Workload& workload, const PodSpec& spec, bool hasClaims, bool onlyOnHost) {
  // A Job's folders are meant to end with it.
  if (workload.traits.endsByItself) return nullptr;
  const auto found = std::ranges::find_if(spec.folders, [&](const Folder& folder) {
    return !(onlyOnHost && folder.hostPath.empty()) && holdsData(workload, spec, folder, hasClaims);
  });
  return found != spec.folders.end() ? &*found : nullptr;
}

}  // namespace

const Folder* dataOnHostOf(const Workload& workload, const PodSpec& spec, bool hasClaims) {
  return firstWithData(workload, spec, hasClaims, /*onlyOnHost=*/true);
}

const Folder* dataFolderOf(const Workload& workload, const Pod& pod) {
  // Its own folders are still empty, or are meant to end with it.
  const bool onlyOnHost = pod.phase == PodPhase::pending || pod.spec->runsToCompletion;
  return firstWithData(workload, *pod.spec, !pod.claims.empty(), onlyOnHost);
}

std::string describeFolder(const Folder& folder) {
  const std::string& path = folder.mountPaths.empty() ? folder.hostPath : folder.mountPaths.front();
  return path.empty() ? "its volume " + folder.name : fmt::format("its volume {}, at {},", folder.name, path);
}

}  // namespace snp
