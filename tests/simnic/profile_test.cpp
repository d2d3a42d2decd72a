// Reading profiles, and what the device then reports and does.
#include <algorithm>
#include <array>
#include <sstream>

#include "simnic/simnic.hpp"
#include "tests/simnic/fixture.hpp"

namespace simnic_test {
namespace {

using testing::HasSubstr;

std::string complaint_about(const std::string& name_or_path) {
  const char* message = rdmabench_simnic_check_profile(name_or_path.c_str());
  return message ? message : "";
}

TEST(ProfileReader, EveryListedProfileLoads) {
  std::istringstream lines(rdmabench_simnic_profiles());
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    names.push_back(line.substr(0, line.find('\t')));
    EXPECT_EQ(complaint_about(names.back()), "");
  }
  EXPECT_THAT(names, testing::ElementsAre("null", "ideal", "connectx-ib", "connectx-roce", "e810", "broadcom",
                                          "efa", "server-paired", "server-shared"));
}

TEST(ProfileReader, NamesTheKeyAndTheRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"latency": 1})", R"(unknown key "latency"; the keys are anomalies, atomics,)"},
      {R"({"latency_ns": "2us"})", R"("latency_ns" is "2us"; give a number from 0)"},
      {R"({"loss": 5})", R"("loss" is 5; give a number from 0 to 1)"},
      {R"({"doorbell_ns": -1})", R"("doorbell_ns" is -1)"},
      {R"({"link_gbps": 1e-30})", "give at least 0.000001"},
      {R"({"link_gbps": [100, "25"]})", R"("link_gbps[1]" is "25"; give a number)"},
      {R"({"link_gbps": []})", "give a rate for each of 1 to 8 ports"},
      {R"({"ports": 4, "link_gbps": [100, 25]})", "as many as there are ports: 4"},
      {R"({"like": "server"})", R"("like" is "server"; give one of "ideal")"},
      {R"({"server": "paired"})", R"(give an object such as {"socket 0")"},
      {R"({"server": {"socket 0": {}}})", R"(nothing in the server holds "port 1")"},
      {R"({"server": {"socket 0": {"holds": ["port 1", "port 3"]}}})", R"(holds "port 2")"},
      {R"({"server": {"socket 0": {"holds": ["nic 1"]}}})", R"(to "port 8", not "nic 1")"},
      {R"({"server": {"socket 0": {"holds": ["port 1", "gpu 1"]}}})", R"(give "gpu 0" for "gpu 1")"},
      {R"({"server": {"socket 0": {"holds": ["switch 0"]}, "switch 0": {"holds": ["switch 0"]}}})",
       R"(give "switch 0" only one place)"},
      {R"({"like": "server-paired", "ports": 2})", "give the server's 8"},
      {R"({"like": "server-paired", "link_gbps": [1]})", "as many as there are ports: 8"},
      {R"({"like": "server-paired", "server": {"gpu 8": {}}})", R"(the server has no "gpu 8")"},
      {R"({"like": "server-paired", "server": {"gpu 1": 8}})", R"("server.gpu 1" is 8; give an object)"},
      {R"({"like": "server-paired", "server": {"gpu 1": {"holds": []}}})", R"(key "server.gpu 1.holds")"},
      {R"({"like": "server-paired", "server": {"gpu 1": {"rate_share": 0}}})", "a number from 0.001 to 1"},
      {R"({"like": "server-shared", "server": {"port 1": {"speed": 32}}})", "its socket's max_speed"},
      {R"({"anomalies": {}})", R"("anomalies" is {}; give a list)"},
      {R"({"anomalies": [{"when": {}}]})",
       R"("anomalies[0]" is {"when":{}}; give both "when" and an effect)"},
      {R"({"anomalies": [{"rate_share": 0.5}]})", R"(give both "when" and an effect)"},
      {R"({"anomalies": [{"when": {}, "rate_share": 0}]})", R"("anomalies[0].rate_share" is 0; give)"},
      {R"({"anomalies": [{"when": {}, "rate_share": 1.5}]})", R"("anomalies[0].rate_share" is 1.5; give)"},
      {R"({"anomalies": [{"when": {}, "pauses": true}]})", R"(give "link_layer": "ethernet" too)"},
      {R"({"anomalies": [{"when": {"qps": 4}, "fails": true}]})", R"(unknown key "anomalies[0].when.qps")"},
      {R"({"anomalies": [{"when": {"op": "get"}, "fails": true}]})", R"("anomalies[0].when.op" is "get")"},
      {R"({"anomalies": [{"when": {"min_size": "4K"}, "fails": true}]})", R"(when.min_size" is "4K"; give)"},
      {R"({"anomalies": [{"when": {"min_qps": 9, "max_qps": 8}, "fails": true}]})",
       R"("anomalies[0].when.min_qps" is 9; give at most max_qps, which is 8)"},
      {R"({"ports": 1.5})", R"("ports" is 1.5; give a whole number from 1 to 8)"},
      {R"({"mtu": 1500})", "give one of 256, 512, 1024, 2048, 4096"},
      {R"({"atomics": "no"})", "give one of true, false"},
      {R"({"firmware": 1.5})", R"("firmware" is 1.5; give a string)"},
      {R"({"dci_streams": 3})", "give a power of two"},
      {R"({"link_layer": "unspecified"})", R"(give "rdma_cm": false too)"},
      {R"({"transports": ["rd"]})", R"("transports" is "rd"; give one of "rc")"},
      {R"({"gids": [{"index": 1}]})", R"("gids[0]" is)"},
      {R"({"gids": [{"index": 1, "gid": "x"}]})", R"("gids[0].gid" is "x")"},
      {R"({"gids": [{"index": 1, "gid": "::1"}, {"index": 1, "gid": "::2"}]})", R"("gids[1].index" is 1)"},
      {R"({"loss": 0, "loss": 1})", R"("loss" is given twice)"},
      {R"({"loss": 0,})", "not valid JSON (parse error at line 1"},
      {std::string(100, '['), "nests over 64 deep"},
      {"", "not valid JSON"},
      {"[]", "not a JSON object"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(complaint_about(write_temporary_file(text)), HasSubstr(message));
  EXPECT_THAT(complaint_about("conectx"), HasSubstr("give the path of a JSON file or one of null, ideal"));
  EXPECT_THAT(complaint_about("/"), HasSubstr("Is a directory"));
}

TEST(ProfileReader, TakesWhatPeopleTypeAndEditorsSave) {
  EXPECT_EQ(complaint_about(write_temporary_file(R"({"link_layer": "InfiniBand", "transports": ["RC"]})")),
            "");
  EXPECT_EQ(complaint_about(write_temporary_file("\xef\xbb\xbf{\r\n// note\r\n\"fail_after\": 1e3\r\n}\r\n")),
            "");
}

using Profile = Simnic;

TEST_F(Profile, ABadOneGivesNoDevice) {
  setenv("RDMABENCH_SIM_PROFILE", "no-such-profile", 1);
  testing::internal::CaptureStderr();
  EXPECT_EQ(ibv_get_device_list(nullptr), nullptr);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("no-such-profile"));
}

TEST_F(Profile, TheGidTableHasItsHoles) {
  open("connectx-roce");
  EXPECT_EQ(read_file(folder() / "simulated_profile"), "connectx-roce\n");
  EXPECT_EQ(read_file(folder() / "moves_data"), "1\n");
  EXPECT_EQ(read_file(folder() / "ports/1/gid_attrs/ndevs/5"), "simeth0\n");
  std::array<ibv_gid_entry, 8> entries{};
  EXPECT_EQ(ibv_query_gid_table(context, entries.data(), 3, 0), -EINVAL);
  ASSERT_EQ(ibv_query_gid_table(context, entries.data(), entries.size(), 0), 4);
  EXPECT_EQ(entries[3].gid_index, 5);
  EXPECT_EQ(entries[3].gid_type, IBV_GID_TYPE_ROCE_V2);
  EXPECT_EQ(ibv_query_gid_ex(context, 1, 3, entries.data(), 0), ENODATA);
  EXPECT_EQ(ibv_query_gid(context, 1, 3, &entries[0].gid), 0);
  EXPECT_EQ(entries[0].gid.global.interface_id, 0);
}

TEST_F(Profile, EfaQuietlyRefusesUnsignalledRequests) {
  open("efa");
  connect_pair({.type = IBV_QPT_UD, .region_rights = IBV_ACCESS_LOCAL_WRITE});
  ibv_send_wr wr = a->request(IBV_WR_SEND, 8);
  EXPECT_EQ(a->run(wr), IBV_WC_SUCCESS);
  wr.send_flags = 0;
  EXPECT_EQ(a->post(wr), EINVAL);
}

TEST_F(Profile, LossTakesItsShareOfUnreliableMessagesOnly) {
  open(R"({"loss": 0.25})");
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC}) {
    connect_pair({.type = type});
    a->memory[0] = 1;
    int lost = 0;
    for (int message = 0; message < 2000; ++message) {
      ASSERT_EQ(a->run(IBV_WR_RDMA_WRITE, 1), IBV_WC_SUCCESS);
      lost += 1 - std::exchange(b->memory[0], 0);
    }
    EXPECT_NEAR(lost, type == IBV_QPT_RC ? 0 : 500, 80);
    EXPECT_EQ(counter("dropped_messages"), lost);
  }
}

TEST_F(Profile, CorruptionDamagesOneByteAtTheDestination) {
  open(R"({"corrupt": 1})");
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ}) {
    connect_pair();
    ASSERT_EQ(b->post_receive(100), 0);
    ASSERT_EQ(a->run(opcode, 100), IBV_WC_SUCCESS);
    EXPECT_EQ(std::ranges::count(a->memory, 0xff), opcode == IBV_WR_RDMA_READ ? 1 : 0);
    EXPECT_EQ(std::ranges::count(b->memory, 0xff), opcode == IBV_WR_RDMA_READ ? 0 : 1);
  }
}

TEST_F(Profile, AFaultyPortSpoilsOnlyItsOwnMessages) {
  open(R"({"like": "server-paired",
           "server": {"port 2": {"down": true}, "port 3": {"reads_fail": true}, "port 4": {"corrupt": 1}}})");
  const auto write = [&](uint8_t from, uint8_t to) {
    connect_pair({.port = from}, {.port = to});
    return a->run(IBV_WR_RDMA_WRITE, 8);
  };
  EXPECT_EQ(write(1, 2), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(write(2, 1), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(write(3, 1), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(write(1, 3), IBV_WC_SUCCESS);
  EXPECT_EQ(std::ranges::count(b->memory, 0xff), 0);
  EXPECT_EQ(write(1, 4), IBV_WC_SUCCESS);
  EXPECT_EQ(std::ranges::count(b->memory, 0xff), 1);
}

TEST_F(Profile, OneRequestFailsAfterTheGivenNumber) {
  open(R"({"fail_after": 3})");
  connect_pair();
  for (int request = 0; request < 3; ++request) ASSERT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_GENERAL_ERR);
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_WR_FLUSH_ERR);
  connect_pair();
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
}

TEST_F(Profile, TheQpCacheOverflows) {
  open(R"({"qp_cache_entries": 2})");
  connect_pair();
  std::vector<End*> senders = {a, b};
  const auto three_rounds = [&] {
    for (size_t turn = 0; turn < 3 * senders.size(); ++turn) {
      ASSERT_EQ(senders[turn % senders.size()]->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
    }
  };
  three_rounds();
  EXPECT_EQ(counter("qp_cache_misses"), 2);
  connect_pair();
  senders.insert(senders.begin(), a);
  three_rounds();
  EXPECT_EQ(counter("qp_cache_misses"), 2 + 9);
}

}  // namespace
}  // namespace simnic_test
