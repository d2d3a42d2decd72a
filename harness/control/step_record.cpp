#include "harness/control/step_record.hpp"

#include <algorithm>

namespace rdmabench {

void StepRecord::add(Message message) {
  constexpr size_t bytes_per_entry = 256;
  if (message.kind == Message::Kind::value || message.kind == Message::Kind::barrier)
    memory.emplace_back(Resource::memory, bytes_per_entry + message.key.size() + message.value.size());
  switch (message.kind) {
    case Message::Kind::value:
      values.try_emplace({message.from, std::move(message.key)}, std::move(message.value));
      break;
    case Message::Kind::barrier:
      barrier_tokens.emplace(message.from, std::move(message.key));
      break;
    case Message::Kind::abort:
      if (!aborted_by(message.from))
        aborts.push_back({message.from, message.status, std::move(message.cause)});
      break;
    case Message::Kind::done:
      done.insert(message.from);
      break;
    case Message::Kind::next:
      if (message.from == 0) released = true;
      break;
    case Message::Kind::end:
      if (!end_of_run) end_of_run = std::move(message.cause);
      break;
    case Message::Kind::heartbeat:
    case Message::Kind::fault:
      break;
  }
}

bool StepRecord::aborted_by(int rank) const {
  return std::ranges::any_of(aborts, [&](const Abort& abort) { return abort.rank == rank; });
}

}  // namespace rdmabench
