#include "harness/verbs/completion_channel.hpp"

#include <fmt/format.h>
#include <poll.h>

#include "common/descriptor.hpp"
#include "common/error.hpp"

namespace rdmabench {

CompletionChannel::CompletionChannel(ibv_context* context) : channel_(ibv_create_comp_channel(context)) {
  if (!channel_) {
    throw Unsupported(fmt::format("no completion channel ({}); raise 'ulimit -n', or leave out --events",
                                  error_text(errno)));
  }
  set_nonblocking(channel_->fd);
}

void CompletionChannel::sleep(Deadline until, int other_descriptor) {
  if (!unarmed_.empty()) {
    for (ibv_cq* cq : unarmed_) {
      if (const int error = ibv_req_notify_cq(cq, 0))
        throw Failure("arming the CQ failed: " + verb_error(error));
    }
    unarmed_.clear();
    return;
  }
  ibv_cq* cq = nullptr;
  void* ignored = nullptr;
  if (!wait_for_either(channel_->fd, POLLIN, other_descriptor, until) ||
      ibv_get_cq_event(channel_.get(), &cq, &ignored) != 0)
    return;
  ibv_ack_cq_events(cq, 1);
  unarmed_.push_back(cq);
}

}  // namespace rdmabench
