#include <gmock/gmock.h>

#include "common/error.hpp"
#include "tests/unit/perftest/typed.hpp"
#include "tools/perftest/options.hpp"
#include "tools/perftest/translation.hpp"
#include "tools/perftest/wording.hpp"

namespace rdmabench::stand_in {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(PerftestCommandLine, FollowsGetopt) {
  const CommandLine line =
      typed("/opt/ib_write_bw_nongdr -Fbq4 b --report_gbit --tx 0x20 -s64K --source_ip=a");
  EXPECT_EQ(line.host(), "b");
  EXPECT_TRUE(line.has("CPU-freq") && line.has("bidirectional") && line.has("report_gbits"));
  EXPECT_EQ(line.qps(), 4);
  EXPECT_EQ(line.number("tx-depth"), 32);
  EXPECT_EQ(line.largest_size(), 65536);
  EXPECT_EQ(line.text("bind_source_ip"), "a");
  EXPECT_FALSE(typed("ib_read_lat -l 1 -Q 1 -r 1").has("post_list"));
  EXPECT_EQ(typed("ib_read_bw -F -- b").host(), "b");
  EXPECT_EQ(program_named("/ib_write_bw/rdmabench"), nullptr);
}

TEST(PerftestCommandLine, TakesAGpuWithOrWithoutItsNumber) {
  for (const char* command : {"ib_write_bw --use_cuda 3 b", "ib_write_bw b --use_cuda=3"}) {
    EXPECT_EQ(typed(command).text("use_cuda"), "3");
    EXPECT_EQ(typed(command).host(), "b");
  }
  for (const char* command :
       {"ib_write_bw -F --use_cuda b", "ib_write_bw -F b --use_cuda", "ib_write_bw --use_cuda -F b"}) {
    EXPECT_EQ(typed(command).text("use_cuda"), "");
    EXPECT_EQ(typed(command).host(), "b");
    EXPECT_TRUE(typed(command).has("CPU-freq"));
  }
}

TEST(PerftestCommandLine, HasPerftestsDefaults) {
  EXPECT_EQ(typed("ib_write_bw").iterations(), 5000);
  EXPECT_EQ(typed("ib_send_bw").iterations(), 1000);
  EXPECT_EQ(typed("ib_send_lat").largest_size(), 2);
  EXPECT_EQ(typed("ib_atomic_bw").largest_size(), 8);
  EXPECT_EQ(typed("ib_read_bw").port(), 18515);
  EXPECT_EQ(typed("ib_read_bw -D 10").margin(), 2s);
  EXPECT_EQ(typed("ib_read_bw -D 3").margin(), 0s);
  EXPECT_EQ(typed("ib_read_bw --run_infinitely").duration(), 5s);
}

TEST(PerftestCommandLine, NamesWhatIsWrong) {
  for (const auto& [command, cause] : std::vector<std::pair<std::string, std::string>>{
           {"ib_write_bw --use_cu", "--use_cuda or --use_cuda_bus_id"},
           {"ib_write_bw --colour=red", "no flag --colour;"},
           {"ib_write_bw -F0", "no flag -0;"},
           {"ib_write_bw -s", "-s (--size) needs a value"},
           {"ib_write_bw --all=1", "-a (--all) takes no value"},
           {"ib_write_bw -n 4", "from 5 to"},
           {"ib_write_bw -n 10x", "'10x' is not allowed"},
           {"ib_write_bw -s 0", "-s (--size): '0'"},
           {"ib_write_lat -l 2", "is not for ib_write_lat"},
           {"ib_write_bw -c UD", "'UD' is not allowed; use RC or XRC or UC or DC or SRD"},
           {"ib_atomic_bw -c SRD", "'SRD' is not allowed; use RC or XRC or DC"},
           {"ib_write_bw -c XRC -R", "rdma_cm connects only RC and UD; leave out -R"},
           {"ib_send_bw -c DC --use_old_post_send", "leave out --use_old_post_send"},
           {"ib_send_bw -c SRD -S 1", "only the default service level"},
           {"ib_write_bw -c DC --log_dci_streams=2", "--targets N --dc-streams N"},
           {"ib_write_lat --use_cuda", "add --write_with_imm"},
           {"ib_write_bw --use_cuda=x", "a GPU's number"},
           {"ib_write_bw --output=latency", "use bandwidth or message_rate"},
           {"ib_write_bw -D 4 -f 2", "twice the margin"},
           {"ib_write_bw -T 41", "add -R"},
           {"ib_write_bw a b", "'a' and 'b'"},
           {"ib_read_lat -b", "-b (--bidirectional) is not for ib_read_lat"},
           {"ib_atomic_bw -s 16", "8 bytes"}})
    EXPECT_THAT([words = command] { typed(words); }, ThrowsMessage<UsageError>(HasSubstr(cause))) << command;
}

TEST(PerftestCommandLine, RefusesByNameJustWhatTheHelpLeavesOut) {
  for (const Program& program : all_programs()) {
    const std::string help = help_of(program);
    for (const perftest::Option& option : perftest::all_options()) {
      std::string refusal;
      try {
        typed(program.name + " --" + option.name + (option.takes_value() ? "=2" : ""));
      } catch (const UsageError& error) {
        refusal = error.what();
      }
      const bool is_refused = refusal.find("cannot be honoured") != std::string::npos ||
                              refusal.find("is not for") != std::string::npos;
      const bool is_listed =
          help.find("  --" + option.name + (option.takes_value() ? "=<" : "  ")) != std::string::npos ||
          help.find(", --" + option.name + (option.takes_value() ? "=<" : "  ")) != std::string::npos;
      EXPECT_NE(is_refused, is_listed) << program.name << " --" << option.name;
      EXPECT_TRUE(!is_refused || refusal.find("--" + option.name) != std::string::npos) << refusal;
    }
  }
}

TEST(PerftestCommandLine, SaysWhichFlagHasNoEffect) {
  EXPECT_THAT(typed("ib_write_bw -D 5 -n 100").warnings(),
              ElementsAre(HasSubstr("-n (--iters) has no effect")));
  EXPECT_THAT(typed("ib_write_bw -D 5 -f 1").warnings(), ElementsAre());
}

TEST(PerftestCommandLine, TheDeviceDecidesTheTransportOnlyWithoutTheFlag) {
  const CommandLine natural = typed("ib_write_lat --use_cuda", "srd");
  EXPECT_EQ(natural.transport().name, "srd");
  EXPECT_EQ(natural.op(), Op::write_imm);
  EXPECT_THAT(natural.warnings(),
              ElementsAre(HasSubstr("nic0 has no RC"), HasSubstr("--write_with_imm is turned on")));
  const CommandLine asked = typed("ib_write_lat -c RC", "srd");
  EXPECT_EQ(asked.transport().name, "rc");
  EXPECT_EQ(asked.op(), Op::write);
  EXPECT_THAT(asked.warnings(), ElementsAre());
  EXPECT_NO_THROW(check_ends_agree(typed("ib_write_lat -c SRD --write_with_imm b"), natural));
  EXPECT_THROW(check_ends_agree(typed("ib_write_lat b"), natural), UsageError);
}

TEST(PerftestCommandLine, EndsMayDifferInHowTheySendButNotInTheTest) {
  const auto agree = [](const char* client, const char* server) {
    return [=] { check_ends_agree(typed(client), typed(server)); };
  };
  EXPECT_NO_THROW(agree("ib_write_bw -n 10 -l 2 -s 1K --use_cuda=0 b", "ib_write_bw -a")());
  for (const char* server :
       {"ib_read_bw", "ib_write_lat", "ib_write_bw -q 2", "ib_write_bw -c UC", "ib_write_bw -b",
        "ib_write_bw -R", "ib_write_bw --reversed", "ib_write_bw -s 4K"})
    EXPECT_THAT(agree("ib_write_bw b", server),
                ThrowsMessage<UsageError>(HasSubstr("give both ends the same")))
        << server;
}

TEST(PerftestWording, AWarningHasNothingThatScriptsLookFor) {
  EXPECT_EQ(warning_line("symbol_error rose by 65536 on BW-1, which Failed;\nlower --depth or --qps", 65536),
            " WARNING: symbol_err rose by 0x10000 on bw-1, which fault; lower --tx-depth or --qp\n");
}

}  // namespace
}  // namespace rdmabench::stand_in
