#pragma once

#include <vector>

#include "common/units.hpp"
#include "harness/verbs/handles.hpp"

namespace rdmabench {

// Lets a thread sleep until one of its CQs has a completion.
class CompletionChannel {
 public:
  // Throws Unsupported.
  explicit CompletionChannel(ibv_context* context);

  ibv_comp_channel* get() const { return channel_.get(); }
  void watch(ibv_cq* cq) { unarmed_.push_back(cq); }

  // Returns at an event, at the deadline, or when the other descriptor is readable. A completion that came
  // before its CQ was armed raises no event. So a call that has to arm a CQ returns at once, for the caller
  // to poll once more.
  void sleep(Deadline until, int other_descriptor = -1);

 private:
  ChannelHandle channel_;
  std::vector<ibv_cq*> unarmed_;
};

}  // namespace rdmabench
