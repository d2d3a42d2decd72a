#include "harness/run/messages.hpp"

#include "common/error.hpp"
#include "common/json.hpp"
#include "harness/control/registry_claim.hpp"
#include "harness/control/step_record.hpp"
#include "harness/plan/kernel_type.hpp"
#include "tests/fuzz/targets.hpp"

namespace rdmabench {

RDMABENCH_DECLARE_JSON(Introduction);
RDMABENCH_DECLARE_JSON(Assignment);
RDMABENCH_DECLARE_JSON(Order);
RDMABENCH_DECLARE_JSON(EndpointInfo);
RDMABENCH_DECLARE_JSON(RankReport);

namespace {

void take_frames(std::string_view bytes) {
  static const SecretKey key{Token()};
  while (const auto payload = take_frame(bytes, largest_hello))
    insist(!is_accepted<Forged>([&] { key.open(*payload, ""); }), "a forgery opens");
}

void take_greeting(const std::string& bytes) {
  static const ClaimSigner signer(Token(), "b", "claim");
  insist(!signer.is_genuine(bytes), "a forgery is genuine");
  const Greeting greeting = decode_greeting(bytes);
  const std::string answer = signer.sign(answer_to(greeting, Token()));
  insist(
      is_accepted<Malformed>([&] { insist(decode_greeting(answer).run == greeting.run, "the run changes"); }),
      "an answer cannot be read");
}

// As far as an agent takes an order before it touches a device.
void take_order(const Order& order) {
  for (const FlowGroup& group : order.groups) {
    const Workload workload{Params(group.params)};
    for (const Role role : {Role::source, Role::target}) workload.kernel->endpoint(workload, {role});
  }
}

void take_value(const std::string& key, const Json& value) {
  if (key == "introduction") value.get<Introduction>();
  if (key == "assignment") value.get<Assignment>();
  if (key == "qps") value.get<EndpointInfos>();
  if (key == "report") value.get<RankReport>();
  if (key == "order") take_order(value.get<Order>());
}

bool takes_message(const std::string& bytes) {
  const Message message = decode_message(bytes);
  const Message again = decode_message(encode_message(message));
  insist(again.kind == message.kind && again.to == message.to && again.key == message.key &&
             again.value == message.value,
         "a message changes when it is sent on");
  StepRecord().add(message);
  if (message.kind != Message::Kind::value) return true;
  try {
    take_value(message.key, parse_untrusted(message.value));
    return true;
  } catch (const Json::exception&) {
    return false;
  } catch (const Failure&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

}  // namespace

bool fuzz_messages(const std::string& bytes) {
  is_accepted<Malformed>([&] { take_frames(bytes); });
  bool is_message = false;
  is_accepted<Malformed>([&] { is_message = takes_message(bytes); });
  return is_accepted<Malformed>([&] { take_greeting(bytes); }) || is_message;
}

}  // namespace rdmabench
