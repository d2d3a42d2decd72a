#include "harness/control/registry_backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "common/text.hpp"
#include "harness/control/poll_pause.hpp"
#include "harness/control/registry_keys.hpp"
#include "harness/control/registry_stats.hpp"
#include "harness/control/secret_key.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// Well under memcached's default limit of 1 MiB for an item.
constexpr size_t part_bytes = 256 * kibibyte;

// A key need only outlast the longest silence, because values are fetched as soon as they are announced, and
// reading an inbox renews it.
Duration key_lifetime(const RankList& rank_list) {
  return std::max<Duration>(3 * rank_list.timeout, 60s);
}

class RegistryBackend final : public Backend {
 public:
  RegistryBackend(const Address& address, std::string run, RankList rank_list, const Token& token)
      : address_(address),
        rank_list_(std::move(rank_list)),
        run_(std::move(run)),
        inbox_(inbox_key(run_, rank_list_.rank)),
        key_(SecretKey(token).derive({"run", run_})),
        values_key_(key_.derive({"values"})),
        registry_(address, rank_list_.timeout) {
    if (rank_list_.rank == 0) use_at_start_ = connection_use(address_);
  }

  ~RegistryBackend() override {
    stored_keys_.push_back(inbox_);
    remove_stored_keys();
  }

  std::string kind() const override { return "memcached"; }

  void send(const Message& message) override {
    if (message.to.empty()) return;
    unless_down([&] {
      Message announcement = message;
      announcement.value.clear();
      announcement.parts = store_value(message);
      announcement.to.resize(1);
      const std::string text = encode_message(announcement);
      const std::string sender = frame(std::to_string(rank_list_.rank));
      const std::lock_guard in_order(sending_mutex_);
      // If an inbox is missing, its owner reports that. If the owner has left, its `end` message or its
      // silence shows it.
      for (const int reader : message.to) {
        registry_.append(inbox_key(run_, reader),
                         sender + frame(stream(sending_, rank_list_.rank, reader).seal(text)));
      }
    });
  }

  std::vector<Message> receive(Deadline deadline) override {
    std::vector<Message> arrived;
    do {
      if (!broken_) poll_inbox(arrived);
    } while (arrived.empty() && pause_.sleep(deadline));
    return arrived;
  }

  void wake() override { pause_.wake(); }
  void expect_messages() override { pause_.note_activity(); }

  void drop_values() override { remove_stored_keys(); }

 private:
  // The registry remembers its failure, so the next poll reports it.
  template <typename Requests>
  void unless_down(const Requests& requests) {
    try {
      requests();
    } catch (const RegistryDown&) {
      wake();
    }
  }

  using Streams = std::map<std::pair<int, int>, SealedStream>;

  SealedStream& stream(Streams& streams, int from, int to) const {
    const auto known = streams.find({from, to});
    if (known != streams.end()) return known->second;
    const SecretKey key = key_.derive({"inbox", std::to_string(from), std::to_string(to)});
    return streams.try_emplace({from, to}, key).first->second;
  }

  size_t store_value(const Message& message) {
    const std::string_view value = message.value;
    size_t part = 0;
    for (; part * part_bytes < value.size(); ++part) {
      std::string key = value_key(run_, message.step, message.from, message.to.front(), message.key, part);
      registry_.set(key, values_key_.seal(value.substr(part * part_bytes, part_bytes), key),
                    key_lifetime(rank_list_));
      const std::lock_guard lock(mutex_);
      stored_keys_.push_back(std::move(key));
    }
    return part;
  }

  // Returns an empty string if a part is gone. That is normal for a value that nobody looked up before its
  // step ended.
  std::string fetch_value(const Message& message) {
    std::string value;
    for (size_t part = 0; part < message.parts; ++part) {
      const std::string key =
          value_key(run_, message.step, message.from, message.to.front(), message.key, part);
      const auto item = registry_.get(key);
      if (!item) return {};
      const std::string piece = values_key_.open(item->value, key);
      value += piece;
      if (value.size() > largest_value || piece.empty()) throw Malformed("a value of an impossible size");
    }
    return value;
  }

  void remove_stored_keys() {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> keys = std::exchange(stored_keys_, {});
    lock.unlock();
    unless_down([&] {
      for (const std::string& key : keys) registry_.remove(key);
    });
  }

  void poll_inbox(std::vector<Message>& arrived) {
    const auto report = [&](std::string cause) {
      broken_ = true;
      arrived.push_back({.kind = Message::Kind::fault, .from = rank_list_.rank, .cause = std::move(cause)});
    };
    try {
      if (const auto inbox = registry_.get(inbox_)) {
        read_inbox(*inbox, arrived);
        check_for_refusals();
      } else {
        report(registry_.describe() +
               " has lost this run's keys: it was restarted, flushed or full; run again");
      }
    } catch (const RegistryDown& error) {
      report(error.what());
    } catch (const Malformed& problem) {
      report(fmt::format("{} holds a malformed message ({}): use a memcached that nothing else writes to",
                         registry_.describe(), problem.what()));
    }
  }

  void read_inbox(const Registry::Item& inbox, std::vector<Message>& arrived) {
    if (inbox.value.size() < bytes_read_) throw Malformed("an inbox was overwritten");
    if (inbox.value.empty()) return;
    std::string_view unread = std::string_view(inbox.value).substr(bytes_read_);
    // Emptying fails if more was appended meanwhile, and is then left to a later poll.
    bytes_read_ = registry_.replace(inbox_, inbox, "", key_lifetime(rank_list_)) ? 0 : inbox.value.size();
    while (!unread.empty()) {
      Message message = take_message(unread);
      message.value = fetch_value(message);
      if (message.kind != Message::Kind::heartbeat) expect_messages();
      arrived.push_back(std::move(message));
    }
  }

  // Takes one message off an inbox. It is two frames: the sender's rank, and the sealed message.
  Message take_message(std::string_view& unread) {
    constexpr size_t most_digits = 9;
    const auto sender = take_frame(unread, most_digits);
    const auto sealed = take_frame(unread, largest_header);
    if (!sender || !sealed) throw Malformed("cut short");
    const auto from = static_cast<int>(to_unsigned(*sender).value_or(rank_list_.ranks()));
    if (!rank_list_.has(from)) throw Forged();
    Message message = decode_message(stream(receiving_, from, rank_list_.rank).open(*sealed));
    if (message.from != from || message.to.size() != 1) throw Forged();
    return message;
  }

  // Other clients can use up the connections that were free when the run began. A rank that memcached then
  // turns away cannot say so, and would be blamed for its silence. So the leader checks once if some rank is
  // late.
  void check_for_refusals() {
    const bool has_heard_all =
        std::ssize(receiving_) + std::ssize(rank_list_.absent) + 1 >= rank_list_.ranks();
    if (has_heard_all || !has_passed(joining_due_)) return;
    const auto before = std::exchange(use_at_start_, std::nullopt);
    const auto now = before ? connection_use(address_) : std::nullopt;
    if (now && (now->is_full || now->refusals > before->refusals))
      throw RegistryDown(out_of_connections(address_));
  }

  const Address address_;
  const RankList rank_list_;
  const std::string run_;
  const std::string inbox_;
  const SecretKey key_;
  const SecretKey values_key_;
  Registry registry_;

  std::mutex sending_mutex_;  // messages must reach an inbox in the order of their sealing
  Streams sending_;

  // Only the control thread uses these members.
  Streams receiving_;                          // one for each rank that has been heard from
  std::optional<ConnectionUse> use_at_start_;  // leader only; reset once compared
  const Deadline joining_due_ = deadline_in(rank_list_.timeout / 2);
  size_t bytes_read_ = 0;
  bool broken_ = false;

  PollPause pause_;
  std::mutex mutex_;  // guards stored_keys_
  std::vector<std::string> stored_keys_;
};

}  // namespace

void create_inboxes(Registry& registry, const std::string& run, const RankList& rank_list) {
  for (int rank = 0; rank < rank_list.ranks(); ++rank)
    registry.set(inbox_key(run, rank), "", key_lifetime(rank_list));
}

std::unique_ptr<Backend> make_registry_backend(const Address& address, const std::string& run,
                                               const RankList& rank_list, const Token& token) {
  return std::make_unique<RegistryBackend>(address, run, rank_list, token);
}

}  // namespace rdmabench
