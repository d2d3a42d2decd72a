#include <fmt/format.h>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/json.hpp"
#include "harness/control/meet.hpp"
#include "harness/control/wire.hpp"
#include "harness/run/rank.hpp"
#include "tools/perftest/admission.hpp"
#include "tools/perftest/cm_watch.hpp"
#include "tools/perftest/environment.hpp"
#include "tools/perftest/printer.hpp"
#include "tools/perftest/stand_in.hpp"

namespace rdmabench::stand_in {
namespace {

constexpr Duration longest_wait_for_client = std::chrono::hours(24);
constexpr Duration longest_hold = std::chrono::seconds(30);

class Server {
 public:
  // It listens first: a script calls half a second after starting it, and a GPU's library takes longer to
  // load.
  explicit Server(const CommandLine& line)
      : listener_(open_tcp_listener(
            line.text("bind_source_ip"), line.port(), token_from_environment(),
            [this](const std::string& text) { printer_.warn(text); }, longest_hold,
            StandIn{[this] { look_while_waiting(); }})),
        survey_(survey_ports()),
        line_(on_named_device(line, survey_)),
        printer_(line_, survey_),
        end_(find_end(line_, survey_)),
        options_(rank_options(end_, survey_)) {
    if (line.has("rdma_cm")) cm_watch_.emplace(line.port());
    printer_.watch(options_);
    options_.admit_ports = [this](const Assignment& ports) { admit_ports(end_, options_.offered, ports); };
    options_.admit_order = [this](const Order& order) { admit_order(end_, order); };
    options_.hear = [this](const std::string& note) {
      printer_.show(parse_untrusted(note).get<Measurement>());
    };
  }

  void serve() {
    Topology::get();
    Clock::get();
    printer_.announce_waiting();
    const auto rendezvous = listener_->wait_for_run();
    if (!rendezvous) throw RunEnded("interrupted by a signal before any client came");
    // The next server may start on this port at once.
    listener_.reset();
    cm_watch_.reset();
    try {
      if (rendezvous->ranks() != 2) throw RunEnded("the client asked for a run with other ends");
      follow(*rendezvous, options_);
      if (!printer_.has_rows()) throw RunEnded("the client left without measuring anything");
    } catch (const std::exception& error) {
      rendezvous->end_run(error.what());
      printer_.close();
      // A signal is how an endless run ends.
      if (!end_.line.has("run_infinitely") || !printer_.has_rows() ||
          !std::string_view(error.what()).ends_with(cause_of_interrupt))
        throw;
    }
    printer_.close();
    printer_.conclude();
  }

 private:
  void look_while_waiting() const {
    if (cm_watch_) cm_watch_->check();
    if (has_passed(deadline_)) throw RunEnded("no client came in 24 hours");
  }

  std::unique_ptr<Listener> listener_;
  Survey survey_;
  CommandLine line_;
  Printer printer_;
  End end_;
  RankOptions options_;
  std::optional<CmWatch> cm_watch_;
  Deadline deadline_ = deadline_in(longest_wait_for_client);
};

}  // namespace

void run_server(const CommandLine& line) {
  raise_resource_limits();
  Server(line).serve();
}

}  // namespace rdmabench::stand_in
