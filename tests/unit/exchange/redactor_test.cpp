#include "tools/export/redactor.hpp"

#include <gtest/gtest.h>

#include "common/json.hpp"

namespace rdmabench {
namespace {

using Changes = std::initializer_list<std::pair<const char*, const char*>>;

Redactor redactor_for(const std::vector<std::string>& hosts) {
  Json document = {{"hosts", Json::array()}};
  for (const std::string& host : hosts) {
    const Json device = {{"name", "mlx5_0"}, {"firmware", "227.0.134.0"}};
    document["hosts"].push_back({{"hostname", host}, {"devices", Json::array({device})}});
  }
  Redactor redactor;
  redactor.learn(document);
  return redactor;
}

void expect_changes(Redactor& redactor, Changes changes) {
  for (const auto& [text, wanted] : changes) {
    redactor.learn_text(text);
    EXPECT_EQ(redactor.redacted_log(text), wanted);
  }
}

void expect_unchanged(Redactor& redactor, std::initializer_list<const char*> texts) {
  for (const char* text : texts) expect_changes(redactor, {{text, text}});
}

TEST(Redactor, GivesEachAddressOneStandInOfItsForm) {
  Redactor redactor = redactor_for({"gpu1"});
  expect_changes(
      redactor,
      {{"to 10.1.2.3:18515, from 10.1.2.30.", "to 198.18.0.1:18515, from 198.18.0.2."},
       {"GID ::ffff:10.1.2.3 and run_10.1.2.3.json", "GID ::ffff:198.18.0.1 and run_198.18.0.1.json"},
       {"0000:0000:0000:0000:0000:ffff:0a01:0203", "::ffff:198.18.0.1"},
       {"[fd12:3456::9]:7000 gid:fe80::ba59:9fff:fe01:2%eth2", "[2001:db8::1]:7000 gid:fe80::2%eth2"},
       {"node_guid:\t\tb859:9f03:00d4:1e2a", "node_guid:\t\t0200:0000:0000:0001"},
       {"ether B8:59:9F:D4:1E:2A", "ether 02:00:00:00:00:02"},
       {"dev enxb8599fd41e2a", "dev enx020000000003"},
       {"Port GUID: 0xb8599f0300d41e2a", "Port GUID: 0x0200000000000004"},
       {"port_lid:\t\t17, LID 0x2f", "port_lid:\t\t0, LID 0"}});
  expect_unchanged(redactor,
                   {"firmware 227.0.134.0", "libibverbs.so.1.14.44.0", "127.0.0.1 ::1", "0000:41:00.0",
                    "2026-01-02T12:34:56Z", "test_a.py::test_b std::bad_alloc", "20.29.2002", "15b3:101b"});
}

TEST(Redactor, TellsVersionsFromAddresses) {
  Redactor redactor = redactor_for({"gpu1"});
  expect_changes(redactor, {{"GID 27.0.134.0", "GID 198.18.0.1"}});
  expect_unchanged(redactor, {"fw_ver:\t\t226.0.131.0"});
}

TEST(Redactor, FindsTheServerInAPerftestCommand) {
  Redactor redactor = redactor_for({"gpu1"});
  expect_unchanged(redactor, {"ib_write_bw -c UC -d irdma", "ib_write_bw is a program"});
  expect_changes(redactor, {{"$ ib_write_bw -d mlx5_0 gpu08\n", "$ ib_write_bw -d mlx5_0 host2\n"},
                            {"ib_read_lat -a -F atlas", "ib_read_lat -a -F host3"},
                            {"ib_send_bw zebra", "ib_send_bw host4"}});
}

TEST(Redactor, LeavesTheCpuAloneWhateverAHostIsCalled) {
  Redactor redactor = redactor_for({"epyc", "x86"});
  const Json facts = {{"model", "AMD EPYC"}, {"architecture", "x86_64"}};
  Json redacted = facts;
  redactor.redact(redacted);
  EXPECT_EQ(redacted, facts);
}

TEST(Redactor, FindsNamesInRangesDomainsAndEscapes) {
  Redactor redactor = redactor_for({"gpu01.lab.acme.test", "gpu02", "gpu03", "atlas", "node0"});
  expect_changes(redactor, {{"gpu01.lab.acme.test/mlx5_0 gpu01/mlx5_0", "host1/mlx5_0 host1/mlx5_0"},
                            {"nodename=gpu[01-03],atlas", "nodename=host[1-3],host4"},
                            {"GPU02.other.test. gpu02.json gpu02-ib", "host2. host2.json host2-ib"},
                            {"'x\\natlas: down'", "'x\\nhost4: down'"},
                            {"ssh alice@login.acme.com", "ssh user1@host6"},
                            {"/home/bob/x/a.json, /scratch/carol; bob", "/folder1/a.json, /folder2; user2"},
                            {"assert 'atl...las' == 'gpu0...", "assert '...' == '..."},
                            {"Docs: https://docs.pytest.org/en/x.html", "Docs: https://folder3/x.html"}});
  expect_unchanged(redactor,
                   {"gpu020 atlases test_x[1]", "/sys/devices/system/node/node0/hugepages",
                    "latency/op:read/size:8", "</testcase></testsuite>", "test_a.py ..F...s. [ 10%]"});
}

TEST(Redactor, ReplacesANameThatIsAWordOnlyWhereAHostIsMeant) {
  Redactor redactor = redactor_for({"a", "read"});
  expect_changes(redactor, {{"mlx5_0 port 1 on a, read: it is on a bond",
                             "mlx5_0 port 1 on host1, host2: it is on a bond"},
                            {"read/mlx5_0 and a/mlx5_0@3", "host2/mlx5_0 and host1/mlx5_0@3"},
                            {"a, read: the CPU governor", "host1, host2: the CPU governor"},
                            {"a thread on a was kept", "a thread on host1 was kept"},
                            {"rank 2 (a) was lost", "rank 2 (host1) was lost"},
                            {"a may not use CPU 3", "host1 may not use CPU 3"},
                            {"rank 1 (read mlx5_0)", "rank 1 (host2 mlx5_0)"},
                            {"--op read --peer read", "--op read --peer host2"},
                            {"cannot reach a:18515", "cannot reach host1:18515"}});
  expect_unchanged(redactor,
                   {"latency/op:read/transport:rc", "a READ needs a target", "A 1 B WRITE, on a word each"});
}

TEST(Redactor, KnowsWhichWordsOfACommandAreHostsAndPaths) {
  const auto redacted = [](const std::vector<std::string>& words) {
    Json document = {{"command_line", words}};
    Redactor redactor;
    redactor.learn(document);
    redactor.redact(document);
    return document["command_line"].get<std::vector<std::string>>();
  };
  using Words = std::vector<std::string>;
  EXPECT_EQ(
      redacted({"bin/rdmabench", "run", "--hosts=eve@ib[1-2]", "-o", "my project/x.json", "--filter", "a/b"}),
      (Words{"folder1/rdmabench", "run", "--hosts=user1@host[1-2]", "-o", "folder2/x.json", "--filter",
             "a/b"}));
  EXPECT_EQ(redacted({"rdmabench", "copy", "data/set", "vault:incoming/eve"}),
            (Words{"rdmabench", "copy", "folder1", "host1:folder2"}));
}

}  // namespace
}  // namespace rdmabench
