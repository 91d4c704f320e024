#include "kube/reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "net/json_view.h"
#include "net/retry.h"

namespace snp {
namespace {

bool bulky(std::string_view parent, std::string_view key) {
  if (parent == "metadata") return key == "managedFields";
  if (parent == "annotations") return key == "kubectl.kubernetes.io/last-applied-configuration";
  if (parent == "status") return key == "images";
  if (parent == "volumes") return key == "projected";
  if (parent == "containerStatuses") return key == "volumeMounts" || key == "resources" || key == "user";
  if (parent != "containers" && parent != "initContainers") return false;
  return key != "name" && key != "resources" && key != "ports" && key != "restartPolicy";
}

// The names of its functions are the parser's.
class SlimBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit SlimBuilder(Json& root) : slot_(&root) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string& /*text*/) override { return put(value); }
  bool string(std::string& value) override { return put(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::value_t::object); }
  bool start_array(size_t /*size*/) override { return open(Json::value_t::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*why*/) override {
    return false;
  }

  bool key(std::string& name) override {
    if (skippedDepth_ > 0) return true;
    slot_ = nullptr;
    if (bulky(open_.back().name, name)) return true;
    auto& entry = *open_.back().value->get_ref<Json::object_t&>().try_emplace(name).first;
    slotName_ = entry.first;
    slot_ = &entry.second;
    return true;
  }

 private:
  struct Level {
    Json* value;
    std::string_view name;  // an array's items go by the array's
  };

  // Null while the value is skipped.
  Json* nextSlot() {
    if (skippedDepth_ > 0) return nullptr;
    if (open_.empty() || !open_.back().value->is_array()) return slot_;
    slotName_ = open_.back().name;
    return &open_.back().value->emplace_back();
  }

  template <class T>
  bool put(const T& value) {
    if (Json* slot = nextSlot()) *slot = value;
    return true;
  }

  bool open(Json::value_t type) {
    if (Json* slot = nextSlot()) {
      *slot = Json(type);
      open_.push_back({slot, slotName_});
    } else {
      ++skippedDepth_;
    }
    return open_.size() + skippedDepth_ <= static_cast<size_t>(maxJsonDepth);
  }

  bool close() {
    if (skippedDepth_ > 0) {
      --skippedDepth_;
    } else {
      open_.pop_back();
    }
    return true;
  }

  std::vector<Level> open_;
  Json* slot_;
  std::string_view slotName_;
  size_t skippedDepth_ = 0;
};

ErrorKind kindOf(int code, const ApiStatus& status) {
  if (status.deniedByAdmission() || code == 401 || code == 403) return ErrorKind::denied;
  if (code == 409 && !status.reason.empty()) return ErrorKind::conflict;
  if (code == 404) {
    // A proxy's 404, or the server's for a path that it does not serve, says nothing about an object.
    const bool unknownPath =
        status.objectName.empty() && status.says("could not find the requested resource");
    if (status.reason == "NotFound" && !unknownPath) return ErrorKind::notFound;
    return unknownPath ? ErrorKind::invalid : ErrorKind::unavailable;
  }
  return code < 400 || code == 410 || passingStatus(code) ? ErrorKind::unavailable : ErrorKind::invalid;
}

}  // namespace

Result<Json> parseSlim(std::string_view text) {
  Json root;
  SlimBuilder builder(root);
  if (Json::sax_parse(text, &builder)) return root;
  return fail(ErrorKind::unavailable, "the reply is not JSON, or is nested more than {} deep", maxJsonDepth);
}

ApiStatus ApiStatus::of(const HttpResponse& response) {
  const auto parsed = parseJson(response.body).value_or(Json());
  const JsonView body(parsed);
  if (body["kind"].text() != "Status") return {};
  const auto details = body["details"];
  ApiStatus status{body["reason"].text(), body["message"].text(), details["kind"].text(),
                   details["name"].text()};
  for (const auto cause : details["causes"].items()) {
    status.causes.push_back(cause["reason"].text());
    status.causeMessages.push_back(cause["message"].text());
  }
  return status;
}

bool ApiStatus::hasCause(std::string_view cause) const {
  return std::ranges::count(causes, cause) > 0;
}

bool ApiStatus::deniedByAdmission() const {
  return (says("admission webhook") && says("denied the request")) ||
         (says("ValidatingAdmissionPolicy") && says("denied request"));
}

Error errorOf(const HttpResponse& response, std::string_view doing) {
  const auto status = ApiStatus::of(response);
  std::string_view wayOn;
  if (response.status == 401 && !status.deniedByAdmission()) {
    wayOn = ". The kubeconfig's credentials are wrong or have expired";
  } else if (response.status == 404 && status.reason.empty()) {
    wayOn = ". Check the kubeconfig's server, and that the cluster serves this resource";
  }
  return {kindOf(response.status, status),
          fmt::format("could not {}: {}{}", doing, describeReply(response), wayOn)};
}

}  // namespace snp
