// Judges a QP's doorbells by the profile's anomalies.
#pragma once

#include "simnic/fifo.hpp"
#include "simnic/flow.hpp"
#include "simnic/request.hpp"

namespace simnic {

// The worst of the anomalies that match.
struct Effects {
  double stretch = 1;  // multiplies each time that a request takes
  double corrupt = 0;
  bool fails = false;
  bool pauses = false;
};

class AnomalyWatch {
 public:
  explicit AnomalyWatch(QueuePair& qp) : qp_(qp) {}

  // For the doorbell of the requests from `first` on.
  Effects judge(Fifo<Request>& pending, size_t first) {
    const bool has_nothing_to_do = direction_.is_announced() && nic().profile.anomalies.empty();
    return has_nothing_to_do ? Effects{} : examine(pending, first);
  }

 private:
  struct Lengths {
    uint64_t shortest = UINT64_MAX;
    uint64_t longest = 0;
  };

  Effects examine(Fifo<Request>& pending, size_t first);
  [[nodiscard]] bool is_credit(const Request& request) const;
  void note(const Request& request, Flow& flow);
  [[nodiscard]] bool describes_doorbell(const Anomaly& anomaly, const Flow& flow, size_t postlist) const;

  QueuePair& qp_;
  Direction direction_;
  // Of the QP's recent requests, in two halves, so that old ones drop out.
  Lengths older_;
  Lengths newer_;
};

// On the host's clock the simulation's own CPU time can be what limits a rate, so that is stretched too.
class CpuStretch {
 public:
  CpuStretch(double stretch, Time since)
      : stretch_(stretch > 1 && !DrivenClock::get() ? stretch : 1), since_(since) {}
  explicit CpuStretch(double stretch) : CpuStretch(stretch, stretch > 1 ? current_time() : 0) {}
  CpuStretch(const CpuStretch&) = delete;
  CpuStretch& operator=(const CpuStretch&) = delete;
  ~CpuStretch() {
    if (stretch_ > 1) spin();
  }

 private:
  void spin() const;

  double stretch_;
  Time since_;
};

}  // namespace simnic
