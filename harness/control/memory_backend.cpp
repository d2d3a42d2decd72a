#include "harness/control/memory_backend.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

namespace rdmabench {
namespace {

struct Inbox {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Message> messages;
  bool woken = false;
  bool closed = false;
};

class MemoryBackend final : public Backend {
 public:
  MemoryBackend(std::shared_ptr<std::vector<Inbox>> inboxes, int rank)
      : inboxes_(std::move(inboxes)), own_(inboxes_->at(rank)) {}

  ~MemoryBackend() override {
    const std::lock_guard lock(own_.mutex);
    own_.closed = true;
  }

  std::string kind() const override { return "loopback"; }
  bool can_fall_silent() const override { return false; }

  void send(const Message& message) override {
    for (const int reader : message.to) {
      Inbox& inbox = inboxes_->at(reader);
      if (const std::lock_guard lock(inbox.mutex); !inbox.closed) inbox.messages.push_back(message);
      inbox.changed.notify_one();
    }
  }

  std::vector<Message> receive(Deadline deadline) override {
    std::unique_lock lock(own_.mutex);
    own_.changed.wait_until(lock, deadline, [&] { return own_.woken || !own_.messages.empty(); });
    own_.woken = false;
    return std::exchange(own_.messages, {});
  }

  void wake() override {
    const std::lock_guard lock(own_.mutex);
    own_.woken = true;
    own_.changed.notify_one();
  }

 private:
  std::shared_ptr<std::vector<Inbox>> inboxes_;
  Inbox& own_;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> make_memory_backends(int ranks) {
  const auto inboxes = std::make_shared<std::vector<Inbox>>(ranks);
  std::vector<std::unique_ptr<Backend>> backends;
  backends.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) backends.push_back(std::make_unique<MemoryBackend>(inboxes, rank));
  return backends;
}

}  // namespace rdmabench
