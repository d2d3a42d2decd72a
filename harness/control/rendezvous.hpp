#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/json_fwd.hpp"
#include "common/result.hpp"
#include "common/step_flags.hpp"
#include "common/units.hpp"

namespace rdmabench {

// What a client comes for.
enum class Purpose { measure, copy, perftest };

// Why a rank gave up on a step.
struct Abort {
  int rank = 0;
  Status status = Status::failed;  // or skipped
  std::string cause;
};

// How the ranks of a run talk. Rank 0 leads; all ranks go through the same numbered steps, and keys and
// barriers are scoped to the run and the step. One thread of a rank makes these calls, but any thread may
// call abort_step(), end_run() and vitals().
//
// Every wait throws RunEnded if a rank has ended the run, is gone, or has been silent for the timeout, if no
// rank has made progress for much longer than that, or on Ctrl-C.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;
  virtual std::string kind() const = 0;  // the result's "rendezvous"
  virtual Duration timeout() const = 0;  // the leader's
  virtual Purpose purpose() const = 0;
  virtual StepFlags& step_flags() = 0;
  virtual std::string name_of(int rank) const = 0;  // as the leader was given it; may be empty

  // A key is published once in a step. The readers may include this rank.
  virtual void publish(const std::string& key, const Json& value, const std::vector<int>& readers) = 0;

  // These throw StepAborted instead of waiting in an aborted step.
  virtual Json look_up(int from, const std::string& key) = 0;
  virtual void barrier(const std::string& name, const std::vector<int>& group) = 0;

  // Waits for a value through any abort. Nothing if the rank is lost, or has finished the step without it.
  virtual std::optional<Json> collect(int from, const std::string& key) = 0;

  // For the rest of this step an abort stops only its rank's group. The leader gives every group, and a
  // follower its own. A run that outlives its ranks splits every step, and aborts a lost one's group.
  virtual void split_step(std::vector<std::vector<int>> groups) = 0;

  // Those heard in this step so far.
  virtual std::vector<Abort> aborts() = 0;
  // The ranks that died, froze or never came, with the causes.
  virtual std::map<int, std::string> lost() = 0;

  // Throws what a wait would, without waiting.
  virtual void check() = 0;

  // Stops the step at every rank. Only a rank's first call in a step counts.
  virtual void abort_step(Status status, const std::string& cause) = 0;

  // Waits until every rank has called it, aborted or not, and starts the next step. At rank 0 it returns
  // every rank's abort, earliest heard first.
  virtual std::vector<Abort> end_step() = 0;

  // Makes the other ranks' waits throw RunEnded with this cause. Never throws. After a last end_step() a
  // rank just destroys its Rendezvous; doing so in the middle of a step ends the run too.
  virtual void end_run(const std::string& cause) noexcept = 0;
};

}  // namespace rdmabench
