// Listing, opening and closing the device, and its asynchronous events.
#include "simnic/context.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdio>
#include <random>

using namespace simnic;

namespace {

double draw_pace(const Profile& profile) {
  static std::atomic<uint32_t> openings = 0;
  if (profile.launch_spread == 0) return 1;
  std::seed_seq seeds{static_cast<uint32_t>(profile.seed), openings++};
  std::mt19937_64 random(seeds);
  return std::lognormal_distribution<double>(0, profile.launch_spread)(random);
}

}  // namespace

void Context::raise(const ibv_async_event& event) {
  const std::lock_guard lock(events_mutex);
  events.push_back(event);
  eventfd_write(context.async_fd, 1);
}

ibv_device** ibv_get_device_list(int* num_devices) {
  if (num_devices) *num_devices = 0;
  try {
    ibv_device* device = &Nic::find_or_create();
    if (num_devices) *num_devices = 1;
    return new ibv_device*[2]{device, nullptr};
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simnic: %s\n", error.what());
    return refuse(EINVAL);
  }
}

void ibv_free_device_list(ibv_device** list) {
  delete[] list;
}

const char* ibv_get_device_name(ibv_device* device) {
  return device->name;
}

// Old headers do not declare it.
extern "C" int ibv_get_device_index(ibv_device* /*device*/) {
  return -1;  // the kernel does not know it
}

__be64 ibv_get_device_guid(ibv_device* /*device*/) {
  return nic().guid(0);
}

ibv_context* ibv_open_device(ibv_device* device) {
  const int async_fd = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
  if (async_fd < 0) return nullptr;
  static std::atomic<uint32_t> last_number;
  auto* opened = new Context();
  opened->number = ++last_number;
  opened->sz = sizeof(verbs_context);
  opened->context = {.device = device,
                     .cmd_fd = -1,
                     .async_fd = async_fd,
                     .num_comp_vectors = 1,
                     .abi_compat = __VERBS_ABI_IS_EXTENDED};
  install_query_verbs(*opened);
  install_domain_verbs(*opened);
  install_cq_verbs(*opened);
  install_qp_verbs(*opened);
  install_receive_verbs(*opened);
  install_send_verbs(*opened);
  install_xrc_verbs(*opened);
  if (!nic().profile.moves_data) install_null_verbs(*opened, /*with_events=*/false);
  opened->pace = draw_pace(nic().profile);
  ++nic().open_contexts;
  return &opened->context;
}

int ibv_close_device(ibv_context* context) {
  --nic().open_contexts;
  // The kernel would clean up, so this succeeds. A forgotten CQ is let pass: ib_send_bw leaves one.
  if (Context::of(context).domains > 0) {
    return broken_rule(
        70, 1, "the device was closed before its PDs; destroy what is in them and free them first", 0);
  }
  close(context->async_fd);
  delete &Context::of(context);
  return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  Context& opened = Context::of(context);
  for (eventfd_t one = 0; eventfd_read(context->async_fd, &one) == 0;) {
    const std::lock_guard lock(opened.events_mutex);
    if (opened.events.empty()) continue;  // withdrawn when its CQ or QP was destroyed
    *event = opened.events.front();
    opened.events.pop_front();
    return 0;
  }
  return -1;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) {}
