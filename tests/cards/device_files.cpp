#include "tests/cards/device_files.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include <atomic>

#include "tests/cards/uverbs.hpp"

namespace cards {
namespace {

struct Descriptor {
  std::atomic<Context*> context;
  std::atomic<bool> is_channel;
};

constinit std::array<Descriptor, 16384> descriptors{};

Descriptor* entry_of(int descriptor) {
  return descriptor >= 0 && static_cast<size_t>(descriptor) < descriptors.size() ? &descriptors[descriptor]
                                                                                 : nullptr;
}

template <typename Result, typename Work>
Result as_system_call(int descriptor, Result failure, Work work) {
  Card& card = Card::get();
  try {
    const CardLock lock(card);
    return work(card, *entry_of(descriptor)->context.load());
  } catch (const Refusal& refusal) {
    errno = refusal.error;
    return failure;
  }
}

}  // namespace

bool is_device_file(int descriptor) {
  const Descriptor* entry = entry_of(descriptor);
  return entry != nullptr && entry->context != nullptr;
}

int open_device_file(int descriptor) {
  Descriptor* entry = entry_of(descriptor);
  if (entry == nullptr) {
    close(descriptor);
    errno = EMFILE;
    return -1;
  }
  entry->context = new Context;
  return descriptor;
}

void watch_channel(int descriptor) {
  Descriptor* entry = entry_of(descriptor);
  if (entry == nullptr) {
    close(descriptor);
    refuse(EMFILE, "the card watches only {} descriptors", descriptors.size());
  }
  entry->is_channel = true;
}

void before_close(int descriptor) {
  Descriptor* entry = entry_of(descriptor);
  if (entry == nullptr || (entry->context == nullptr && !entry->is_channel)) return;
  Card& card = Card::get();
  const CardLock lock(card);
  if (entry->is_channel.exchange(false)) card.channels.erase(descriptor);
  if (const std::unique_ptr<Context> context{entry->context.exchange(nullptr)})
    release_context(card, *context);
}

void forget_device_files() {
  for (Descriptor& entry : descriptors) {
    if (entry.context != nullptr) entry.context = nullptr;
    if (entry.is_channel) entry.is_channel = false;
  }
}

ssize_t write_device_file(int descriptor, const void* bytes, size_t size) {
  return as_system_call(descriptor, ssize_t{-1}, [&](Card& card, Context& context) {
    Command command({static_cast<const std::byte*>(bytes), size});
    run_command(card, context, command);
    return static_cast<ssize_t>(size);
  });
}

int control_device_file(int descriptor, unsigned long request, void* argument) {
  return as_system_call(descriptor, -1, [&](Card& card, Context& context) {
    if (static_cast<uint32_t>(request) != RDMA_VERBS_IOCTL) throw Refusal{ENOTTY};
    // This error, unlike ENOTTY, tells libibverbs that only the one method is missing.
    if (!card.driver->call(context, Method(*static_cast<ib_uverbs_ioctl_hdr*>(argument))))
      throw Refusal{EPROTONOSUPPORT};
    return 0;
  });
}

void* map_device_file(int descriptor, off_t offset, size_t size) {
  return as_system_call(descriptor, MAP_FAILED, [&](Card& card, Context& context) {
    return card.driver->map(context, offset, size);
  });
}

}  // namespace cards
