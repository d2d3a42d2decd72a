#include "tools/copy/streams.hpp"

#include <deque>

#include "common/error.hpp"
#include "common/pattern.hpp"
#include "harness/run/step.hpp"

namespace rdmabench {
namespace {

// How soon a sleeper notices an abort. The rendezvous ends a copy in which nothing moves.
constexpr Duration stream_nap = std::chrono::milliseconds(20);

// A chunk's note. One without a label ends the stream.
struct ChunkNote {
  uint64_t number;
  uint64_t bytes;
  uint64_t label_bytes;
  uint64_t label_checksum;
};

int node_near(const Port& port) {
  const Topology& topology = Topology::get();
  const auto node = port.info().numa_node;
  return node && topology.has_memory_on(*node) ? *node : topology.memory_nodes.front();
}

Params checked(const NamedValues& values) {
  Params params(values);
  check_axes(params);
  expect_of_plan(transport_of(params).reliable && transport_of(params).qp_type &&
                 cpu_reaches_payload(params) && params[axis::isolation] == "shared");
  return params;
}

[[noreturn]] void fail_stream() {
  throw Failure("a chunk arrived damaged or out of turn; suspect the NIC, its firmware or the memory");
}

Deadline time_now() {
  return std::chrono::steady_clock::now();
}

}  // namespace

CopyStreams::CopyStreams(Rendezvous& rendezvous, const Port& port, const CopyTerms& terms)
    : rendezvous_(rendezvous),
      shape_(terms.pool),
      link_shape_{rendezvous.rank() == 0, 1, shape_.depth, shape_.depth + 1},
      connection_(checked(terms.connection)),
      context_(port,
               {connection_options(connection_), node_near(port), rendezvous.timeout(),
                [&rendezvous] { rendezvous.step_flags().keep_going(); }, memory_of(connection_, false)}),
      pool_(context_,
            payload_region(connection_, 1, shape_.bytes(), link_shape_.calls ? 0 : IBV_ACCESS_REMOTE_WRITE)) {
  // A copy from memory sends this.
  if (link_shape_.calls) Pattern(terms.seed, 0, 0, 0).fill({pool_.slot(0), shape_.bytes()});
  for (uint32_t stream = 0; stream < shape_.streams; ++stream)
    endpoints_.emplace_back(context_, rdma_link_spec(link_shape_, transport_of(connection_), {}),
                            terms.seed + stream);
}

std::vector<EndpointInfo> CopyStreams::endpoints() const {
  std::vector<EndpointInfo> infos;
  infos.reserve(endpoints_.size());
  for (const Endpoint& endpoint : endpoints_)
    infos.emplace_back(endpoint.infos().front()).inbox = remote_name(&pool_);
  return infos;
}

void CopyStreams::connect(const PortChoice& peer, const std::vector<EndpointInfo>& endpoints) {
  if (endpoints.size() != endpoints_.size())
    throw Failure("the peer made another number of streams; run the same version at both ends");
  for (size_t stream = 0; stream < endpoints_.size(); ++stream) {
    endpoints_[stream].connect({{&peer, endpoints[stream]}});
    links_.push_back(make_rdma_link(context_, endpoints_[stream], link_shape_, pool_));
  }
  rendezvous_.barrier("connected", {0, 1});
}

bool CopyStreams::poll(Link& link, StreamTimes& times) const {
  if (rendezvous_.step_flags().stop) throw StepAborted();
  const Stopwatch polling(times.verbs);
  const bool polled = link.poll();
  if (polled) rendezvous_.step_flags().note_progress();
  return polled;
}

StreamTimes CopyStreams::send(uint32_t stream, Outbox& outbox) {
  struct Posted {
    Deadline at;
    uint64_t bytes;
  };
  Link& link = *links_[stream];
  StreamTimes times;
  const Deadline start = time_now();
  std::deque<Posted> away;
  uint64_t sent = 0;
  for (bool has_ended = false; !has_ended || !away.empty() || link.unfinished(0) > 0;) {
    const bool polled = poll(link, times);
    while (const auto credit = link.take()) {
      if (away.empty() || credit->front() != sent - away.size()) fail_stream();
      times.slots += time_now() - away.front().at;
      credited_bytes_ += away.front().bytes;
      away.pop_front();
    }
    if (has_ended || away.size() == shape_.depth || link.unfinished(0) == shape_.depth) {
      if (!polled) link.sleep(deadline_in(stream_nap), -1);
      continue;
    }
    const uint64_t offset = shape_.offset_of(stream, sent);
    std::byte* buffer = pool_.slot(0) + offset;
    const auto chunk = outbox.next(buffer, times);
    has_ended = !chunk;
    const uint64_t bytes = chunk ? chunk->bytes : 0;
    const uint64_t label_length = chunk ? write_label(chunk->label, buffer + bytes) : 0;
    if (chunk) ++sent_chunks_;
    const Stopwatch posting(times.verbs);
    link.send(0, {sent++, bytes, label_length, short_checksum({buffer + bytes, label_length})}, offset,
              bytes + label_length);
    away.push_back({time_now(), bytes});
  }
  times.lasted = time_now() - start;
  return times;
}

StreamTimes CopyStreams::receive(uint32_t stream, Store& store) {
  Link& link = *links_[stream];
  StreamTimes times;
  const Deadline start = time_now();
  std::deque<std::pair<ChunkNote, Deadline>> arrived;
  uint64_t taken = 0;
  Deadline last_look = start;
  for (bool has_ended = false; !has_ended || link.unfinished(0) > 0;) {
    const bool polled = poll(link, times);
    while (const auto note = link.take()) arrived.emplace_back(std::bit_cast<ChunkNote>(*note), last_look);
    // A chunk came at some time since the last look. With others waiting, coming sooner would not have helped
    // it.
    if (arrived.size() == 1 && arrived.front().second == last_look)
      arrived.front().second += (time_now() - last_look) / 2;
    last_look = time_now();
    if (arrived.size() > shape_.depth) fail_stream();
    if (has_ended || arrived.empty() || link.unfinished(0) == shape_.depth) {
      if (!polled) link.sleep(deadline_in(stream_nap), -1);
      last_look = time_now();
      continue;
    }
    const auto [note, since] = arrived.front();
    arrived.pop_front();
    const std::byte* buffer = pool_.slot(0) + shape_.offset_of(stream, taken);
    if (note.number != taken || note.bytes > shape_.chunk || note.label_bytes > label_room) fail_stream();
    const std::span label(buffer + note.bytes, note.label_bytes);
    if (short_checksum(label) != note.label_checksum) fail_stream();
    has_ended = label.empty();
    if (!has_ended) store.put(read_label(label), {buffer, note.bytes}, times);
    link.send(0, {taken++}, 0, 0);
    times.slots += time_now() - since;
  }
  times.lasted = time_now() - start;
  return times;
}

void run_together(Rendezvous& rendezvous, const std::vector<std::function<void()>>& jobs,
                  const std::function<void()>& meanwhile) {
  std::deque<JobThread> threads(jobs.size());
  for (size_t index = 0; index < jobs.size(); ++index)
    threads[index].start([&, index] { guard_step(rendezvous, jobs[index]); });
  // A check throws only in a step that has been stopped, which the jobs notice too.
  std::exception_ptr stopped;
  for (JobThread& thread : threads) {
    while (!thread.wait(std::chrono::milliseconds(100))) {
      meanwhile();
      try {
        if (!stopped) rendezvous.check();
      } catch (const std::exception&) {
        stopped = std::current_exception();
      }
    }
  }
  if (stopped) std::rethrow_exception(stopped);
  rendezvous.check();
}

}  // namespace rdmabench
