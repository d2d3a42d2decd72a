// Each of perftest's layouts, its units, and the names that its settings give.

#include <gmock/gmock.h>

#include "tests/unit/exchange/made_up_logs.hpp"

namespace rdmabench::perftest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double thousand_mebibytes = 8'388'608'000;

TEST(PerftestLayouts, EveryBandwidthTable) {
  const Metrics usual = {{"bits_per_second", thousand_mebibytes}, {"ops_per_second", 1'024'000}};
  const auto with = [&](Metrics more) {
    more.insert(usual.begin(), usual.end());
    return more;
  };
  const std::string start = "#bytes #iterations BW peak[MiB/sec] BW average[MiB/sec] MsgRate[Mpps] ";
  const std::vector<std::pair<std::string, Metrics>> tables = {
      {in_mebibytes + row_1k, with({{"peak_bits_per_second", 9'227'468'800}})},
      {start + "\n1024 5000 0.00 1000.00 1.024000\n", usual},
      {"#bytes #iterations BW peak[MB/sec] BW average[MB/sec]\n1024 5000 0.00 1000.00\n",
       {{"bits_per_second", thousand_mebibytes}}},
      {in_gigabits + "2 5000 0.00 0.048000 3.000000\n", {{"bits_per_second", 48e6}, {"ops_per_second", 3e6}}},
      {start + "CPU_Util[%]\n1024 5000 0.00 1000.00 1.024000\t 12.50\n",
       with({{"cpu_utilization_ratio", 0.125}})},
      {start + "CPU_Util[%]\n1024 5000 0.00 1000.00 1.024000\n\t 0.00\n", usual},
      {start + "Unheard of[kg]\n1024 5000 0.00 1000.00 1.024000 7.00\n", usual},
      {start + "BW Port1[MiB/sec] MsgRate Port1[Mpps] BW Port2[MiB/sec] MsgRate Port2[Mpps]\n"
               "1024 5000 0.00 1000.00 1.024000 250.00 0.256000 750.00 0.768000\n",
       with({{"port1_bits_per_second", thousand_mebibytes / 4},
             {"port1_ops_per_second", 256'000},
             {"port2_bits_per_second", thousand_mebibytes * 3 / 4},
             {"port2_ops_per_second", 768'000}})},
  };
  for (const auto& [table, expected] : tables) {
    const Result result = imported(Banner{}.text() + table);
    ASSERT_EQ(result.points.size(), 1) << table;
    EXPECT_EQ(metrics_in(result), expected) << table;
    EXPECT_EQ(result.points[0].repetitions[0].total.operations, 5000);
    EXPECT_THAT(result.warnings, IsEmpty()) << table;
  }
}

TEST(PerftestLayouts, EveryLatencyTable) {
  const Metrics old = {{"latency_min_ns", 1010}, {"latency_max_ns", 9090}, {"latency_p50_ns", 2420}};
  Metrics all = {{"latency_mean_ns", 2530}, {"latency_p99_ns", 4040}, {"latency_p999_ns", 8080}};
  all.insert(old.begin(), old.end());
  const std::string row = "2 1000 1.01 9.09 2.42 2.53 0.00 4.04 8.08";
  const std::vector<std::pair<std::string, Metrics>> tables = {
      {"#bytes #iterations t_min[usec] t_max[usec] t_typical[usec]\n2 1000 1.01 9.09 2.42\n", old},
      {latency_header + row + "\n", all},
      {latency_header + row + " 0.00\n", all},
      {latency_header + "#, usec\n1, 1.01\n2, 2.42\n" + rule + latency_header + row +
           "\n\tport_xmit_data=12\n",
       all},
      {"#bytes #iterations t_avg[usec]  \t\n2 1000 2.53\n", {{"latency_mean_ns", 2530}}},
      {"#bytes #iterations t_avg[usec] tps average\n2 1000 2.50 200000.00\n",
       {{"latency_mean_ns", 2500}, {"ops_per_second", 200'000}}},
  };
  for (const auto& [table, expected] : tables) {
    const Result result = imported(Banner{.title = "Send Latency Test"}.text() + table);
    EXPECT_THAT(names_in(result), ElementsAre("latency/op:send/transport:rc/size:2")) << table;
    EXPECT_EQ(metrics_in(result), expected) << table;
    EXPECT_THAT(result.warnings, IsEmpty()) << table;
  }
}

TEST(PerftestLayouts, RawEthernet) {
  const std::string banner = Banner{.title = "Send BW Test", .transport = "RawEth"}.text();
  const Result result = imported(banner +
                                 "#bytes #sl #iterations BW peak[MB/sec] BW average[MB/sec] "
                                 "MsgRate[Mpps]\n1024 3 5000 0.00 1000.00 1.024\n" +
                                 "#flows\tfs_min_time[usec]\tfs_max_time[usec]\tfs_typical_time[usec]\tfs_"
                                 "avg_time[usec]\tfps[flow per sec]\n"
                                 "100 10.10 90.90 20.20 25.00 40000.00\n"
                                 "#flows\t\tfs_avg_time[usec]  \tfps[flow per sec]\n7 50.00 20000.00\n");
  EXPECT_THAT(names_in(result), ElementsAre("bandwidth/op:send/transport:raweth/size:1024/sl:3",
                                            "flow-steering/flows:100", "flow-steering/flows:7"));
  EXPECT_EQ(metrics_in(result, 0)["bits_per_second"], thousand_mebibytes);
  EXPECT_EQ(metrics_in(result, 1)["latency_p50_ns"], 20'200);
  EXPECT_EQ(metrics_in(result, 2), (Metrics{{"latency_mean_ns", 50'000}, {"ops_per_second", 20'000}}));
}

TEST(PerftestLayouts, PingPongsAreHalvedAndFetchesAreNot) {
  for (const auto& [verb, op, kind] : {std::tuple{"Send", "send", "half_round_trip"},
                                       {"Send_imm", "send-imm", "half_round_trip"},
                                       {"RDMA_Write", "write", "half_round_trip"},
                                       {"RDMA_Write_imm", "write-imm", "half_round_trip"},
                                       {"RDMA_Read", "read", "round_trip"},
                                       {"Atomic FETCH_AND_ADD", "fetch-add", "round_trip"},
                                       {"Atomic CMP_AND_SWAP", "compare-swap", "round_trip"}}) {
    const Result result = imported(Banner{.title = fmt::format("{} Latency Test", verb)}.text() +
                                   latency_header + "8 1000 1.01 9.09 2.42 2.53 0.00 4.04 8.08\n");
    ASSERT_THAT(names_in(result), ElementsAre(fmt::format("latency/op:{}/transport:rc/size:8", op)));
    EXPECT_EQ(result.points[0].latency_kind, kind);
  }
}

TEST(PerftestLayouts, OnlySettingsOffTheirDefaultsAreInTheName) {
  const std::vector<std::pair<Banner, std::string>> cases = {
      {{}, ""},
      {{.mtu = 1024}, ""},
      {{.title = "RDMA_Write Bidirectional BW Test", .qps = 4}, "/bidirectional:on/qps:4"},
      {{.title = "RDMA_Write Post List BW Test",
        .more = "TX depth : 256\nPost List : 16\nCQ Moderation : 16\n"},
       "/depth:256/postlist:16"},
      {{.more = "TX depth : 128\nRecv Post List : 8\nCQ Moderation : 1\nMax inline data : 64[B]\n"},
       "/inline:64/rx_postlist:8/signal_every:1"},
      {{.title = "RDMA_Write BW Multicast Test",
        .more = "Test with events.\nTOS : 96\nUse ROCm memory : ON\n"},
       "/events:on/memory:rocm/multicast:on/tclass:96"},
  };
  for (const auto& [banner, ending] : cases) {
    EXPECT_THAT(names_in(imported(banner.text().append(in_mebibytes).append(row_1k))),
                ElementsAre("bandwidth/op:write/transport:rc/size:1024" + ending));
  }
  const Banner clipped{.transport = "SRD", .more = "TX depth : 50\nCQ Moderation : 1\n"};
  EXPECT_THAT(names_in(imported(clipped.text() + in_mebibytes + "1024 50 0.00 1000.00 1.024000\n")),
              ElementsAre("bandwidth/op:write/transport:srd/size:1024"));
}

TEST(PerftestLayouts, DcAndXrcAreNamedByTheirFlagsAndNotByWhatFollowsFromThem) {
  const auto names_of = [](const std::string& start) {
    return names_in(imported(start + in_mebibytes + row_1k));
  };
  const std::string name = "bandwidth/op:write/transport:dc/size:1024";
  EXPECT_THAT(names_of(Banner{.transport = "DC", .qps = 2, .more = "Using SRQ : ON\n"}.text()),
              ElementsAre(name + "/qps:2"));
  EXPECT_THAT(
      names_of(Banner{.title = "RDMA_Write Bidirectional BW Test", .transport = "DC", .qps = 4}.text()),
      ElementsAre(name + "/bidirectional:on/qps:2"));
  EXPECT_THAT(names_of("$ ib_write_bw -c DC -b -q 2 server\n"),
              ElementsAre(name + "/bidirectional:on/qps:2"));
  EXPECT_THAT(
      names_of(Banner{.transport = "DC", .more = "DCS num streams : 2\nDCS active num streams : 2\n"}.text()),
      ElementsAre(name + "/log_dci_streams:2"));
}

TEST(PerftestLayouts, ReportBothGivesTheSumAndEachDirection) {
  const Result result = imported(Banner{.title = "Send Bidirectional BW Test"}.text() + in_mebibytes +
                                 row_1k + rule + "\n Local results: \n" + rule + in_mebibytes + other_row_1k +
                                 rule + "\n Remote results: \n" + rule + in_mebibytes + other_row_1k + rule);
  const std::string name = "bandwidth/op:send/transport:rc/size:1024/bidirectional:on";
  EXPECT_THAT(names_in(result), ElementsAre(name, name + "/direction:local", name + "/direction:remote"));
}

TEST(PerftestLayouts, NothingUnknownIsMadeUp) {
  const Result result = imported(Banner{}.text() + addresses(1, 2) + in_mebibytes + row_1k);
  const DeviceInfo& device = result.hosts.at(0).devices.at(0);
  EXPECT_EQ(device.name + "," + device.kind + "," + device.link.protocol, "nic0,,roce");
  EXPECT_FALSE(result.points[0].path);
  EXPECT_THAT(result.points[0].flows, IsEmpty());
  const Result soft = imported(Banner{.device = "rxe0"}.text() + addresses(3, 3) + in_mebibytes + row_1k);
  EXPECT_EQ(soft.hosts.at(0).devices.at(0).kind, "software");
  EXPECT_EQ(soft.points.at(0).path, "loopback");
}

TEST(PerftestLayouts, AnEfaIsKnownByItsTransportType) {
  const auto protocol = [](const std::string& type) {
    const Banner banner{.transport = "UD", .transport_type = type, .link = "IB"};
    return imported(banner.text() + in_mebibytes + row_1k).hosts.at(0).devices.at(0).link.protocol;
  };
  EXPECT_EQ(protocol("Unknown"), "efa");
  EXPECT_EQ(protocol("IB"), "infiniband");
}

TEST(PerftestUnits, AServersHeaderDoesNotOutvoteItsClientsNumbers) {
  const Result result = imported(Banner{}.text() + in_mebibytes + "1000 5000 0.00 8.00 1.000000\n");
  EXPECT_EQ(metrics_in(result)["bits_per_second"], 8e9);
  EXPECT_THAT(warnings_in(result), HasSubstr("the header says MB/sec"));
}

TEST(PerftestUnits, CyclesUnderAHeaderOfMicrosecondsNeedTheClockRate) {
  const std::string table = latency_header + "2 1000 2000.50 9000.00 3000.00 3100.25 10.00 4000.00 9000.00\n";
  const std::string banner = Banner{.title = "Send Latency Test"}.text();
  const std::vector logs = {"$ ib_send_lat -FC host\n" + banner + table,
                            banner + latency_header + "#, cycles\n1, 5\n" + table};
  for (const std::string& log : logs) {
    EXPECT_THAT(imported(log).points, IsEmpty());
    EXPECT_THAT(warnings_in(imported(log)), HasSubstr("in cycles (-C)"));
    EXPECT_EQ(metrics_in(imported(log, {.cpu_mhz = 2000}))["latency_p50_ns"], 1500);
  }
  EXPECT_THAT(warnings_in(imported(banner + table)), HasSubstr("give --unit us"));
  EXPECT_EQ(metrics_in(imported(banner + table, {.unit = Unit::microseconds}))["latency_p50_ns"], 3e6);
  const std::string slow_clock =
      banner + latency_header + "2 1000 40.50 90.00 50.00 51.25 1.00 60.00 90.00\n";
  EXPECT_EQ(metrics_in(imported(slow_clock, {.unit = Unit::cycles, .cpu_mhz = 25}))["latency_p50_ns"], 2000);
}

TEST(PerftestUnits, ABareNumberNeedsItsCommandOrHints) {
  EXPECT_THAT(warnings_in(imported("12.500000\n")), HasSubstr("give --unit"));
  EXPECT_THAT(warnings_in(imported("12.500000\n", {.unit = Unit::gigabits})), HasSubstr("give --size"));
  for (const auto& [unit, metric, value] : {std::tuple{Unit::gigabits, "bits_per_second", 12.5e9},
                                            {Unit::mebibytes, "bits_per_second", 104'857'600.0},
                                            {Unit::mpps, "ops_per_second", 12.5e6},
                                            {Unit::microseconds, "latency_mean_ns", 12'500.0}}) {
    EXPECT_EQ(metrics_in(imported("WARNING: slow\n12.500000\n", {.unit = unit, .size = 64})),
              (Metrics{{metric, value}}));
  }
  const Result result = imported(
      "$ ib_read_bw --output=bandwidth --report_gbits -s 4K -q2 host\n12.500000\n"
      "$ /usr/bin/ib_write_lat -a --output latency host\n1.500000\n1.600000\n");
  EXPECT_THAT(names_in(result),
              ElementsAre("bandwidth/op:read/transport:rc/size:4096/qps:2",
                          "latency/op:write/transport:rc/size:2", "latency/op:write/transport:rc/size:4"));
  EXPECT_EQ(metrics_in(result, 0)["bits_per_second"], 12.5e9);
  EXPECT_EQ(metrics_in(result, 2)["latency_mean_ns"], 1600);
}

std::string old_json(const std::string& test, const std::string& results) {
  return "{\ntest_info: {\ntest: " + test +
         ",\nDevice: \"nic0\",\nNumber_of_qps: 2,\nConnection_type: UC,\nTX_depth : 128,\nMtu: "
         "1024,\n},\nresults: {\n" +
         results + "\n},\n}\n";
}

TEST(PerftestJson, ValidOrNotInAnyOrderAndShape) {
  const std::string info =
      R"("test_info":{"test":"RDMA_Write_BW_Test","Number_of_qps":2,"Connection_type":"UC"})";
  const std::string row =
      R"({"MsgSize":1024,"n_iterations":10,"BW_peak":0.00,"BW_average":1000.00,"MsgRate":1.024})";
  for (const std::string& log :
       {old_json("RDMA_Write_BW_Test",
                 "MsgSize: 1024,\nBW_peak: -nan,\nBW_average: 1000.00,\nMsgRate: 1.024000,,"),
        fmt::format("{{{},\"results\":{}}}", info, row),
        fmt::format("[{{\"results\": [{}], {}}}]", row, info)}) {
    const Result result = imported(log);
    EXPECT_THAT(names_in(result), ElementsAre("bandwidth/op:write/transport:uc/size:1024/qps:2")) << log;
    EXPECT_EQ(metrics_in(result),
              (Metrics{{"bits_per_second", thousand_mebibytes}, {"ops_per_second", 1'024'000}}));
    EXPECT_THAT(result.warnings, IsEmpty());
  }
}

TEST(PerftestJson, TheUnitIsProvenOrAskedFor) {
  const auto bandwidth = [](const std::string& results, const Hints& hints = {}) {
    return imported(old_json("Send_BW_Test", results), hints);
  };
  EXPECT_EQ(metrics_in(bandwidth("MsgSize: 1000,\nBW_average: 8.00,\nMsgRate: 1.000000,"))["bits_per_second"],
            8e9);
  EXPECT_THAT(warnings_in(bandwidth("MsgSize: 1000,\nBW_average: 80.00,\nMsgRate: 1.000000,")),
              HasSubstr("give --unit"));
  EXPECT_THAT(bandwidth("bw_avg: 8.000000,", {.size = 64}).points, IsEmpty());
  EXPECT_EQ(
      metrics_in(bandwidth("bw_avg: 8.000000,", {.unit = Unit::gigabits, .size = 64}))["bits_per_second"],
      8e9);

  const std::string fractions =
      old_json("Send_Latency_Test", "MsgSize: 2,\nt_min: 22.37,\npercentile_99.9: 40.00,");
  EXPECT_EQ(metrics_in(imported(fractions)),
            (Metrics{{"latency_min_ns", 22'370}, {"latency_p999_ns", 40'000}}));
  const std::string wholes = old_json("Send_Latency_Test", "MsgSize: 2,\nt_min: 2000.50,\nt_max: 4000.00,");
  EXPECT_THAT(warnings_in(imported(wholes)), HasSubstr("microseconds or cycles"));
  EXPECT_EQ(metrics_in(imported(wholes, {.unit = Unit::cycles, .cpu_mhz = 2000}))["latency_max_ns"], 2000);
}

TEST(PerftestJson, ATruncatedDocumentGivesNoPointAndSparesTheNext) {
  const std::string whole = old_json("Send_Latency_Test", "MsgSize: 2,\nt_min: 2.37,\nt_typical: 12.45,");
  const std::string cut = whole.substr(0, whole.find("2.45"));
  EXPECT_THAT(imported(cut).points, IsEmpty());
  EXPECT_THAT(warnings_in(imported(cut)), HasSubstr("truncated"));
  const Result result = imported(cut + "\n" + whole);
  ASSERT_EQ(result.points.size(), 1);
  EXPECT_EQ(metrics_in(result)["latency_p50_ns"], 12'450);
}

}  // namespace
}  // namespace rdmabench::perftest
