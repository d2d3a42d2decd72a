#include "harness/plan/queue_apis.hpp"

#include <algorithm>

namespace rdmabench {
namespace {

void resolve_direct_posting(Resolver& resolver, const KernelType& kernel) {
  Params& params = resolver.params;
  require(kernel.takes(axis::doorbell), "--post-api direct does not apply to the {} loop; leave it out",
          kernel.name);
  for (const Capabilities& port : resolver.ports)
    require(port.is_mlx5, "--post-api direct needs an mlx5 device, and {} is not one; leave it out",
            port.name);
  const Transport& transport = transport_of(params);
  require(transport.qp_type >= IBV_QPT_RC && transport.qp_type <= IBV_QPT_UD,
          "--post-api direct supports only RC, UC and UD; leave it out");
  for (const Axis<bool>* lacked : {&axis::srq, &axis::events, &axis::lock_free_cq, &axis::nic_timestamps})
    require(!params[*lacked], "--post-api direct has no {}; use --post-api wr", lacked->flag());
  if (params.at(axis::poll_api) == automatic) params.set(axis::poll_api, "direct");

  const Capabilities& port = resolver.weakest(&Capabilities::blueflame_bytes);
  resolver.doorbell_is_automatic = params.at(axis::doorbell) == automatic;
  if (resolver.doorbell_is_automatic)
    params.set(axis::doorbell, port.blueflame_bytes > 0 ? "blueflame" : "plain");
  require(port.blueflame_bytes > 0 || params[axis::doorbell] == "plain",
          "{} offers no BlueFlame; give --doorbell plain, or unset MLX5_SHUT_UP_BF", port.name);
}

// Only the extended poll can do without the CQ's lock, and on mlx5 it costs more for each completion than
// ibv_poll_cq. So it pays where a loop spins for one completion, and not where it takes many at a time.
void resolve_lock_free_cq(Resolver& resolver, const KernelType& kernel) {
  Params& params = resolver.params;
  if (params.at(axis::lock_free_cq) != automatic) return;
  const bool spins_for_one = !kernel.measures_rate && kernel.sends_messages;
  params.set(axis::lock_free_cq,
             (spins_for_one && kernel.takes(axis::lock_free_cq) && params[axis::poll_api] != "poll-cq" &&
              post_api_of(params) != PostApi::direct &&
              std::ranges::all_of(resolver.ports, &Capabilities::lock_free_cqs)));
}

}  // namespace

void resolve_queue_apis(Resolver& resolver, const KernelType& kernel) {
  Params& params = resolver.params;
  resolver.post_api_is_automatic = params.at(axis::post_api) == automatic;
  if (resolver.post_api_is_automatic) {
    const bool has_wr_api =
        kernel.takes(axis::post_api) && std::ranges::all_of(resolver.ports, [&](const Capabilities& port) {
          return port.has_wr_api(params[axis::transport]);
        });
    params.set(axis::post_api, has_wr_api ? "wr" : "post-send");
  }
  resolve_lock_free_cq(resolver, kernel);
  const bool is_direct = post_api_of(params) == PostApi::direct;
  if (is_direct) {
    resolve_direct_posting(resolver, kernel);
  } else {
    params.erase(axis::doorbell);
  }
  const bool needs_extended = params[axis::lock_free_cq] || params[axis::nic_timestamps];
  if (params.at(axis::poll_api) == automatic)
    params.set(axis::poll_api, needs_extended ? "extended" : "poll-cq");
  require(
      (params[axis::poll_api] == "direct") == is_direct,
      "--post-api direct and --poll-api direct go together; leave out --poll-api, which follows --post-api");
  require(params[axis::poll_api] == "extended" || !needs_extended,
          "--lock-free-cq and --nic-timestamps need --poll-api extended");
}

}  // namespace rdmabench
