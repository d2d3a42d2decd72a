#include "tools/copy/terms.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "common/json.hpp"

namespace rdmabench {

// A name is any bytes, and a JSON string is not.
void to_json(Json& json, const Placing& value) {
  RDMABENCH_WRITE_MEMBERS(sources, is_folder, parents)
  json["destination"] = std::vector<uint8_t>(value.destination.begin(), value.destination.end());
}

void from_json(const Json& json, Placing& value) {
  RDMABENCH_READ_MEMBERS(sources, is_folder, parents)
  const auto bytes = json.at("destination").get<std::vector<uint8_t>>();
  value.destination.assign(bytes.begin(), bytes.end());
}

RDMABENCH_JSON(PoolShape, streams, depth, chunk)
RDMABENCH_JSON(Digest, high, low)
RDMABENCH_JSON(CopyCounts, files, folders, links, bytes, digest)
RDMABENCH_JSON(StreamTimes, disk, checksum, turns, verbs, lasted, slots)
RDMABENCH_JSON(CopyTerms, pool, connection, seed, checksums, discards, placing)
RDMABENCH_JSON(CopyWelcome, keeps_names)
RDMABENCH_JSON(CopyReceipt, counts, times)

namespace {

constexpr int client_rank = 0;
constexpr int agent_rank = 1;

template <typename Said>
Said hear(Rendezvous& rendezvous, int from, const char* key) {
  try {
    return rendezvous.look_up(from, key).get<Said>();
  } catch (const Json::exception& error) {
    throw Failure(fmt::format("the copy's '{}' cannot be read ({}); run the same version at both ends", key,
                              printable(error.what())));
  }
}

}  // namespace

void send_terms(Rendezvous& rendezvous, const CopyTerms& terms) {
  rendezvous.publish("terms", terms, {agent_rank});
  publish(rendezvous, "qps", EndpointInfos{terms.endpoints}, {agent_rank});
  publish(rendezvous, "port", Assignment{{{client_rank, {terms.port}}}}, {agent_rank});
}

void send_welcome(Rendezvous& rendezvous, const CopyWelcome& welcome) {
  rendezvous.publish("welcome", welcome, {client_rank});
  publish(rendezvous, "qps", EndpointInfos{welcome.endpoints}, {client_rank});
}

void send_receipt(Rendezvous& rendezvous, const CopyReceipt& receipt) {
  rendezvous.publish("receipt", receipt, {client_rank});
}

CopyTerms await_terms(Rendezvous& rendezvous) {
  auto terms = hear<CopyTerms>(rendezvous, client_rank, "terms");
  terms.endpoints = look_up<EndpointInfos>(rendezvous, client_rank, "qps").at(0);
  terms.port = look_up<Assignment>(rendezvous, client_rank, "port").ports.at(client_rank).at(0);
  const auto& [streams, depth, chunk] = terms.pool;
  if (streams < 1 || streams > PoolShape::most_streams || depth < 1 || depth > PoolShape::most_depth ||
      chunk < PoolShape::least_chunk || chunk > PoolShape::most_chunk)
    throw Failure("the copy's buffers are out of range; run the same version at both ends");
  return terms;
}

CopyWelcome await_welcome(Rendezvous& rendezvous) {
  auto welcome = hear<CopyWelcome>(rendezvous, agent_rank, "welcome");
  welcome.endpoints = look_up<EndpointInfos>(rendezvous, agent_rank, "qps").at(0);
  return welcome;
}

CopyReceipt await_receipt(Rendezvous& rendezvous) {
  return hear<CopyReceipt>(rendezvous, agent_rank, "receipt");
}

}  // namespace rdmabench
